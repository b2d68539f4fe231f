// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/elf_file.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <cstring>
#include <memory>
#include <string_view>

#include "apps/run/settings.hpp"
#include "lib/base/unique_fd.hpp"

namespace tutti::preload {
namespace {

std::string string_at(std::string_view image, std::uint64_t offset) {
    const std::string_view rest = image.substr(std::min<std::uint64_t>(offset, image.size()));
    return std::string{rest.substr(0, rest.find('\0'))};
}

void read_symbols(Elf* elf, Elf_Scn* section, const GElf_Shdr& header, elf_file& into) {
    Elf_Data* const table = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
        const char* const name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name != nullptr && symbol.st_shndx != SHN_UNDEF) {
            into.exports[name] = symbol.st_size;
        } else if (name != nullptr && GELF_ST_BIND(symbol.st_info) == STB_GLOBAL) {
            into.imports.emplace_back(name);
        }
    }
}

void read_sections(Elf* elf, std::string_view image, elf_file& into) {
    std::size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header{};
    for (Elf_Scn* section = nullptr;
         gelf_getshdr(section = elf_nextscn(elf, section), &header) != nullptr;) {
        const char* const name = elf_strptr(elf, names, header.sh_name);
        if (header.sh_type == SHT_DYNSYM) {
            read_symbols(elf, section, header, into);
        } else if (name != nullptr && std::strcmp(name, TUTTI_RELINK_SECTION) == 0) {
            into.relinked_with = string_at(image, header.sh_offset);
        }
    }
}

}  // namespace

elf_file::elf_file(const std::filesystem::path& path) {
    const unique_fd file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (file.get() < 0) {
        return;
    }
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, decltype(&elf_end)> elf{
        elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end};
    std::size_t size = 0;
    const char* const bytes = elf_rawfile(elf.get(), &size);
    const std::string_view image{bytes, bytes != nullptr ? size : 0};
    GElf_Ehdr header{};
    if (gelf_getehdr(elf.get(), &header) == nullptr) {
        found = image.starts_with("#!") ? state::script : state::not_elf;
        return;
    }
    machine = {header.e_machine, header.e_ident[EI_CLASS]};
    found = state::cut_short;
    for (int index = 0; index < header.e_phnum; ++index) {
        GElf_Phdr segment{};
        if (gelf_getphdr(elf.get(), index, &segment) == nullptr) {
            return;
        }
        loader = segment.p_type == PT_INTERP ? string_at(image, segment.p_offset) : loader;
    }
    found = state::whole;
    read_sections(elf.get(), image, *this);
}

}  // namespace tutti::preload

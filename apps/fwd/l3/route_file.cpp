// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/l3/route_file.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"

namespace tutti::fwd::l3 {
namespace {

constexpr std::size_t max_file_bytes = 128U << 20U;
constexpr std::string_view example = "; write it as R198.18.0.0/24 0";

std::string shown(std::string_view text) {
    constexpr std::size_t most = 60;
    return app::quoted(text.substr(0, most)) + (text.size() > most ? "..." : "");
}

std::string contents_of(const std::string& path) {
    const std::unique_ptr<FILE, int (*)(FILE*)> file{std::fopen(path.c_str(), "rb"), std::fclose};
    std::string text;
    for (std::array<char, 65536> block;
         file && !std::feof(file.get()) && !std::ferror(file.get());) {
        text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
        if (text.size() > max_file_bytes) {
            throw config_error("--routes " + app::quoted(path) +
                               " is longer than the limit of 128 MiB; give a route file");
        }
    }
    if (!file || std::ferror(file.get())) {
        const std::string cause = std::strerror(errno);
        throw config_error("--routes " + app::quoted(path) + " cannot be read (" + cause +
                           "); give a route file");
    }
    return text;
}

/// ICU reads the encoding from the byte-order mark, if there is one.
std::string as_utf8(std::span<const char> bytes) {
    const auto size = static_cast<std::int32_t>(bytes.size());
    UErrorCode status = U_ZERO_ERROR;
    const char* marked = ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, &status);
    icu::UnicodeString text{bytes.data(), size, marked != nullptr ? marked : "UTF-8"};
    if (text.endsWith(u'\ufffd') != 0) {
        text.truncate(text.length() - 1);  // Half a character, such as `echo >>` adds to UTF-16.
    }
    std::string converted;
    return text.toUTF8String(converted);
}

/// With every line ended by a newline, and every kind of blank made a space.
std::string normalised(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, char>, 5> spellings{{
        {"\r\n", '\n'},
        {"\r", '\n'},
        {"\t", ' '},
        {"\u00a0", ' '},  // A no-break space, from a web page.
        {"\ufeff", ' '},  // A byte-order mark, which joined files have in their middle too.
    }};
    std::string plain;
    while (!text.empty()) {
        const auto* const odd = std::ranges::find_if(
            spellings, [&](const auto& spelling) { return text.starts_with(spelling.first); });
        plain += odd == spellings.end() ? text.front() : odd->second;
        text.remove_prefix(odd == spellings.end() ? 1 : odd->first.size());
    }
    return plain + '\n';
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// l3fwd reads numbers as C does, so 0x10 is 16, and 010 is 8. The second is too likely a slip.
std::uint8_t number(const std::string& what, std::string_view text, unsigned most) {
    const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
    unsigned value = 0;
    const auto [end, error] =
        std::from_chars(text.data() + (is_hex ? 2 : 0), text.end(), value, is_hex ? 16 : 10);
    if (error != std::errc{} || end != text.end() || value > most) {
        throw config_error(what + " " + shown(text) + " is not a whole number from 0 to " +
                           std::to_string(most) + std::string{example});
    }
    if (!is_hex && text.starts_with('0') && value > 7) {
        throw config_error(what + " " + shown(text) +
                           " would be octal to l3fwd; remove the leading zero");
    }
    return value;
}

route parse_route(std::string_view line) {
    if (line.find('\0') != line.npos) {
        throw config_error(shown(line) + " has a NUL byte, as UTF-16 has without a byte-order " +
                           "mark; save the file as UTF-8");
    }
    const std::size_t slash = line.find('/');
    const std::string_view numbers = slash == line.npos ? "" : trimmed(line.substr(slash + 1));
    if (!line.starts_with('R') || numbers.find(' ') == numbers.npos) {
        throw config_error(shown(line) + " is not R, a prefix, a slash, its length and a port" +
                           std::string{example});
    }
    const std::string address{trimmed(line.substr(1, slash - 1))};
    route parsed{.is_ipv6 = address.find(':') != address.npos};
    if (inet_pton(parsed.is_ipv6 ? AF_INET6 : AF_INET, address.c_str(), &parsed.prefix) != 1) {
        throw config_error(shown(address) + " is not an IPv4 or IPv6 address" +
                           std::string{example});
    }
    const std::size_t gap = numbers.find(' ');
    parsed.depth = number("prefix length", numbers.substr(0, gap), parsed.is_ipv6 ? 128 : 32);
    parsed.port = number("port", trimmed(numbers.substr(gap)), max_ports - 1);
    for (int bits = parsed.depth; std::uint8_t & byte : parsed.prefix) {
        byte &= 0xff00U >> std::clamp(std::exchange(bits, bits - 8), 0, 8);
    }
    return parsed;
}

}  // namespace

void route_list::read(const std::string& path) {
    parse(contents_of(path), path);
}

void route_list::parse(std::string_view text, const std::string& path) {
    const std::string plain = normalised(as_utf8(text));
    const std::size_t before = routes.size();
    std::size_t line_number = 1;
    const auto place = [&] {
        return "--routes " + app::quoted(path) + ", line " + std::to_string(line_number);
    };
    for (std::string_view rest = plain; !rest.empty(); ++line_number) {
        const std::string_view line = trimmed(rest.substr(0, rest.find_first_of("#\n")));
        rest.remove_prefix(rest.find('\n') + 1);
        if (line.empty()) {
            continue;
        }
        if (routes.size() == max_routes) {
            throw config_error(place() + ": that passes the limit of " +
                               std::to_string(max_routes) + " routes; aggregate some");
        }
        try {
            routes.push_back(parse_route(line));
        } catch (const config_error& fault) {
            throw config_error(place() + ": " + fault.what());
        }
        if (first_use[routes.back().port].empty()) {
            first_use[routes.back().port] = place();
        }
    }
    if (routes.size() == before) {
        throw config_error("--routes " + app::quoted(path) +
                           " has no route; add a line such as R198.18.0.0/24 0");
    }
}

}  // namespace tutti::fwd::l3

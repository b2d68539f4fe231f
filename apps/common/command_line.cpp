// SPDX-License-Identifier: BSD-3-Clause
#include "apps/common/command_line.hpp"

#include <algorithm>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"

namespace tutti::app {
namespace {

void declare(CLI::App& cli, const syntax& rules) {
    cli.allow_extras()->prefix_command(rules.wraps_a_command)->footer(rules.footer);
    cli.set_version_flag("--version", rules.program + " " TUTTI_VERSION);
    cli.get_formatter()->column_width(36);
    if (rules.wraps_a_command) {
        // The usage line shows this label in brackets.
        cli.get_formatter()->label("OPTIONS", "OPTIONS] -- PROGRAM [ARGUMENTS...");
    }
    for (const std::span<const option> table : rules.tables) {
        for (const option& row : table) {
            (*row.value == '\0' ? cli.add_flag(row.names) : cli.add_option(row.names))
                ->description(row.help)
                ->group(row.group)
                ->type_name(row.value)
                ->default_str(row.fallback)
                ->disable_flag_override()
                ->take_all();
        }
    }
}

/// False if it printed the help or the version.
bool parse(CLI::App& cli, const std::vector<std::string>& words) try {
    cli.parse(std::vector<std::string>{words.rbegin(), words.rend()});
    return true;
} catch (const CLI::Success& done) {
    cli.exit(done);
    return false;
} catch (const CLI::ParseError& error) {
    const CLI::Option* last = cli.get_option_no_throw(words.back());
    const bool lacks_value = last != nullptr && last->get_expected_min() > 0;
    throw config_error((lacks_value ? app::quoted(words.back()) + " needs a value" : error.what()) +
                       "; see --help");
}

/// `word` with its option's name in full, if it is the start of exactly one name.
std::string spelled_out(const CLI::App& cli, const std::string& word) {
    const std::string start = word.substr(0, word.find('='));
    const auto found = cli.get_options([&](const CLI::Option* each) {
        return start.size() > 2 && each->get_name().starts_with(start);
    });
    return found.size() == 1 ? found.front()->get_name() + word.substr(start.size()) : word;
}

command_line results_of(const CLI::App& cli) {
    command_line line{.rest = cli.remaining()};
    for (const CLI::Option* each : cli.get_options()) {
        const std::string name = each->get_name();
        if (!each->get_default_str().empty()) {
            line.usual[name] = line.value[name] = each->get_default_str();
        }
        if (!each->results().empty()) {
            line.given[name] = each->results();
            line.value[name] = each->results().back();
        }
    }
    return line;
}

}  // namespace

std::optional<command_line> command_line::read(const syntax& rules,
                                               std::vector<std::string> words) {
    CLI::App cli{rules.summary, rules.program};
    declare(cli, rules);
    while (parse(cli, words)) {
        const std::string unknown = cli.remaining().empty() ? "" : cli.remaining().front();
        const std::string meant = rules.wraps_a_command ? spelled_out(cli, unknown) : unknown;
        if (meant == unknown) {
            return results_of(cli);
        }
        *std::ranges::find(words, unknown) = meant;
    }
    return std::nullopt;
}

std::vector<std::string> command_line::all(const std::string& name) const {
    return has(name) ? given.at(name) : std::vector<std::string>{};
}

std::string command_line::path(const std::string& name) const {
    if (has(name) && text(name).empty()) {
        refuse(name, "names nothing; give it a name, or leave it out");
    }
    return has(name) ? text(name) : "";
}

std::uint64_t command_line::count(const std::string& name, std::uint64_t least,
                                  std::uint64_t most) const {
    return parse_count(name, text(name), least, most, usual.contains(name) ? usual.at(name) : "");
}

double command_line::number(const std::string& name, double least, double most) const {
    return parse_number(name, text(name), least, most);
}

std::chrono::nanoseconds command_line::time(const std::string& name) const {
    return parse_positive_time(name, text(name));
}

void command_line::only_if(bool applies, std::initializer_list<const char*> names,
                           const std::string& with) const {
    for (const char* name : names) {
        if (!applies && has(name)) {
            refuse(name, "applies only " + with + "; change that, or leave it out");
        }
    }
}

void command_line::once(const std::string& name, const std::string& remedy) const {
    if (all(name).size() > 1) {
        refuse(name, "is a second one, and there can be one; " + remedy);
    }
}

void command_line::exclusive(const std::string& one, const std::string& other) const {
    if (has(one) && has(other)) {
        refuse(one, "cannot go with " + other + " " + app::quoted(text(other)) +
                        "; give one of the two");
    }
}

void command_line::refuse(const std::string& name, const std::string& fault) const {
    throw config_error(name + " " + app::quoted(text(name)) + " " + fault);
}

}  // namespace tutti::app

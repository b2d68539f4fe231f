// SPDX-License-Identifier: BSD-3-Clause
// A program's options are a table. CLI11 parses the command line by it and makes the help from it.
#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tutti::app {

struct option {
    const char* group;     ///< Its heading in the help.
    const char* names;     ///< Separated by commas. The program looks it up by the first.
    const char* value;     ///< What the help calls its value. Empty for a flag.
    const char* fallback;  ///< Its default, or empty.
    const char* help;
};

struct syntax {
    std::string program;
    std::string summary;
    std::string footer;
    std::vector<std::span<const option>> tables;

    /// As with getopt_long("+"): the first word that is no option ends the options, and an option
    /// may be shortened to any prefix that it alone has.
    bool wraps_a_command = false;
};

/// The options as text, and typed access to them. Whatever refuses a value throws config_error.
struct command_line {
    /// Nothing, if it printed the help or the version.
    static std::optional<command_line> read(const syntax& rules, std::vector<std::string> words);

    bool has(const std::string& name) const { return given.contains(name); }
    const std::string& text(const std::string& name) const { return value.at(name); }
    std::vector<std::string> all(const std::string& name) const;

    /// Empty if the option was not given.
    std::string path(const std::string& name) const;
    std::uint64_t count(const std::string& name, std::uint64_t least, std::uint64_t most) const;
    double number(const std::string& name, double least, double most) const;
    std::chrono::nanoseconds time(const std::string& name) const;

    template <class T>
    T choice(const std::string& name,
             std::initializer_list<std::pair<std::string_view, T>> choices) const {
        std::string known;
        for (const auto& [word, meaning] : choices) {
            if (text(name) == word) {
                return meaning;
            }
            known.append(known.empty() ? "" : ", ").append(word);
        }
        refuse(name, "is not one of its choices; use one of " + known);
    }

    /// Refuses options that would otherwise be ignored in silence.
    void only_if(bool applies, std::initializer_list<const char*> names,
                 const std::string& with) const;
    void once(const std::string& name, const std::string& remedy) const;
    void exclusive(const std::string& one, const std::string& other) const;

    /// The message is the option, its value, and then `fault`.
    [[noreturn]] void refuse(const std::string& name, const std::string& fault) const;

    std::map<std::string, std::vector<std::string>> given;  ///< Each option's values, as typed.
    std::map<std::string, std::string> usual;               ///< The defaults.
    std::map<std::string, std::string> value;  ///< The last value typed, or else the default.
    std::vector<std::string> rest;             ///< The words that are not the program's options.
};

}  // namespace tutti::app

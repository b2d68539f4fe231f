// SPDX-License-Identifier: BSD-3-Clause
// tutti-model: which mode suits a load, and what CPU and latency to expect of it.
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"
#include "apps/model/report.hpp"

namespace tutti::app {
namespace {

/// One rate and one target compare the modes. A sweep keeps to the mode that the options name.
findings find_out(const question& asked) {
    findings found;
    if (asked.rates.size() * asked.targets.size() == 1) {
        found.modes = compare_modes(asked);
        found.points = {std::ranges::find(found.modes, true, &mode::asked)->answer};
        return found;
    }
    model::scenario setup = asked.asked;
    for (const double target : asked.targets) {
        setup.aim.target = target;
        for (const double rate : asked.rates) {
            advise(found.points.emplace_back(predict(asked, setup, rate)));
        }
    }
    return found;
}

void write_file(const std::string& path, const std::string& text) {
    std::ofstream file{path};
    if (!file) {
        throw config_error("--json " + app::quoted(path) +
                           " cannot be written: " + std::strerror(errno) + "; choose another path");
    }
    if (!(file << text).flush()) {
        throw device_error("writing " + app::quoted(path) + " failed: " + std::strerror(errno));
    }
}

void answer(const command_line& given) {
    const std::string path = given.path("--json");
    const question asked{given};
    const findings found = find_out(asked);
    const bool piped = path == "-";
    std::cout << (piped ? as_json(asked, found) : as_text(asked, found)) << std::flush;
    if (!path.empty() && !piped) {
        write_file(path, as_json(asked, found));
    }
    if (!std::cout) {
        throw device_error("writing to standard output failed");
    }
}

}  // namespace
}  // namespace tutti::app

int main(int argc, char** argv) {
    try {
        if (const std::optional given = tutti::app::read_command_line({argv + 1, argv + argc})) {
            tutti::app::answer(*given);
        }
        return 0;
    } catch (const std::invalid_argument& error) {
        std::cerr << "tutti-model: " << error.what() << '\n';
        return 2;
    } catch (const std::exception& error) {
        std::cerr << "tutti-model: " << error.what() << '\n';
        return 1;
    }
}

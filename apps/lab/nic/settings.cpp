// SPDX-License-Identifier: BSD-3-Clause
#include "apps/lab/nic/settings.hpp"

#include <functional>
#include <map>
#include <sstream>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"

namespace tutti::lab {
namespace {

using namespace std::chrono_literals;
using text = const std::string&;
using reader = std::function<void(text key, text value)>;

constexpr double most_packets = 100e6;  // Each takes 12 bytes.

template <class Field, class Parse>
reader into(Field& field, Parse parse) {
    return [&field, parse](text key, text value) { field = parse(key, value); };
}

auto either(const char* yes, const char* no) {
    return [=](text key, text value) {
        if (value != yes && value != no) {
            throw config_error(key + " " + app::quoted(value) + " is not " + yes + " or " + no);
        }
        return value == yes;
    };
}

auto whole(std::uint64_t least, std::uint64_t most) {
    return [=](text key, text value) { return app::parse_count(key, value, least, most); };
}

double rate_or_zero(text key, text value) {
    return value == "0" ? 0 : app::parse_rate(key, value);
}

std::map<std::string, reader> readers_of(settings& all) {
    traffic& offered = all.offered;
    const auto yes = either("yes", "no");
    const auto exponent = [](text key, text value) { return app::parse_number(key, value, 0, 10); };
    return {{"rate", into(offered.rate, rate_or_zero)},
            {"base", into(offered.base, rate_or_zero)},
            {"gaps", into(offered.poisson, either("poisson", "even"))},
            {"on", into(offered.on, app::parse_sleep_time)},
            {"off", into(offered.off, app::parse_sleep_time)},
            {"duration", into(offered.duration, app::parse_sleep_time)},
            {"flows", into(offered.flows, whole(1, 4096))},
            {"zipf", into(offered.zipf, exponent)},
            {"gbps", into(offered.link_mbps,
                          [](text key, text value) {
                              return 1000 * app::parse_count(key, value, 1, 400);
                          })},
            {"seed", into(offered.seed, whole(0, UINT32_MAX))},
            {"delay", into(all.delay, app::parse_sleep_time)},
            {"count", into(all.count, yes)},
            {"ring-info", into(all.ring_info, yes)},
            {"interrupts", into(all.interrupts, yes)},
            {"queues", into(all.queues, whole(1, most_queues))},
            {"quick-start", into(all.quick_start, yes)},
            {"out", into(all.out, [](text, text value) { return value; })}};
}

[[noreturn]] void refuse_word(text word, const std::map<std::string, reader>& readers) {
    std::string keys;
    for (const auto& each : readers) {
        keys += (keys.empty() ? "" : ", ") + each.first;
    }
    throw config_error(app::quoted(word) + " is not KEY=VALUE with one of the keys " + keys);
}

void require_valid(const traffic& offered) {
    if ((offered.on > 0ns) != (offered.off > 0ns) || (offered.base > 0 && offered.off == 0ns)) {
        throw config_error("traffic that alternates needs both on and off; try on=50us off=5ms");
    }
    if (offered.off > 0ns && offered.on + offered.off < 10us) {
        throw config_error("on and off are together under 10us; lengthen one of them");
    }
    if (offered.packets() > most_packets) {
        throw config_error("the traffic has over 100M packets; lower its rate or its duration");
    }
}

}  // namespace

settings settings::parse(const std::string& words) {
    settings all;
    const auto readers = readers_of(all);
    std::istringstream in{words};
    for (std::string word; in >> word;) {
        const std::size_t equals = word.find('=');
        const auto found = readers.find(word.substr(0, equals));
        if (equals == word.npos || found == readers.end()) {
            refuse_word(word, readers);
        }
        found->second(found->first, word.substr(equals + 1));
    }
    require_valid(all.offered);
    return all;
}

}  // namespace tutti::lab

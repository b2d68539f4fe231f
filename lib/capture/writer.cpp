// SPDX-License-Identifier: BSD-3-Clause
// libpcap writes the capture to a stdio stream. That stream is our own, so that a closed pipe
// raises no signal, a pipe that does not block loses nothing, and an error at the close is seen.
#include <tutti/capture_writer.hpp>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <utility>
#include <vector>

#include <pcap/pcap.h>

#include <tutti/error.hpp>

namespace tutti {
namespace {

/// Large enough to make system calls rare, and small enough to stay in the L2 cache.
constexpr std::size_t buffer_bytes = 256 << 10;

/// While it lives, a closed pipe or the file size limit makes write() fail instead of ending the
/// process. The program's signal handlers are left alone.
class write_signals_held {
public:
    write_signals_held() noexcept {
        sigemptyset(&held_);
        sigaddset(&held_, SIGPIPE);
        sigaddset(&held_, SIGXFSZ);
        pthread_sigmask(SIG_BLOCK, &held_, &before_);
    }

    write_signals_held(const write_signals_held&) = delete;
    write_signals_held& operator=(const write_signals_held&) = delete;
    ~write_signals_held() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

    void discard_pending() noexcept {
        const timespec at_once{};
        sigtimedwait(&held_, nullptr, &at_once);
    }

private:
    sigset_t held_{};
    sigset_t before_{};
};

/// Returns 0, or the errno that stopped it.
int write_all(int descriptor, std::span<const char> bytes) noexcept {
    write_signals_held signals;
    while (!bytes.empty()) {
        if (const ssize_t written = ::write(descriptor, bytes.data(), bytes.size()); written >= 0) {
            bytes = bytes.subspan(written);
        } else if (const int error = errno; error == EAGAIN) {  // An inherited pipe may not block.
            pollfd room{descriptor, POLLOUT, 0};
            poll(&room, 1, -1);
        } else if (error != EINTR) {
            signals.discard_pending();
            return error;
        }
    }
    return 0;
}

}  // namespace

struct capture_writer::state {
    static ssize_t write_out(void* cookie, const char* bytes, std::size_t size) noexcept {
        state& self = *static_cast<state*>(cookie);
        self.error = self.error != 0 ? self.error : write_all(self.descriptor, {bytes, size});
        return self.error == 0 ? static_cast<ssize_t>(size) : 0;
    }

    /// Network file systems report a full disk only now.
    static int close_out(void* cookie) noexcept {
        state& self = *static_cast<state*>(cookie);
        if (::close(self.descriptor) != 0 && errno != EINTR && self.error == 0) {
            self.error = errno;
        }
        return 0;
    }

    void open_dumper() {
        const std::unique_ptr<pcap_t, decltype(&pcap_close)> format{
            pcap_open_dead_with_tstamp_precision(DLT_EN10MB, max_frame_bytes,
                                                 PCAP_TSTAMP_PRECISION_NANO),
            pcap_close};
        FILE* const stream =
            format ? fopencookie(this, "w", {.write = write_out, .close = close_out}) : nullptr;
        if (stream == nullptr) {
            ::close(descriptor);
            throw std::bad_alloc{};
        }
        std::setvbuf(stream, buffer.data(), _IOFBF, buffer.size());
        dumper.reset(pcap_dump_fopen(format.get(), stream));
    }

    [[noreturn]] void fail() {
        dumper.reset();
        const int cause = error != 0 ? std::exchange(error, 0) : EBADF;
        throw device_error("cannot write to " + name + ": " +
                           std::generic_category().message(cause) + "; the capture is incomplete");
    }

    std::string name;
    int descriptor = -1;
    int error = 0;  // The first that the stream has met.
    std::vector<char> buffer = std::vector<char>(buffer_bytes);
    std::unique_ptr<pcap_dumper_t, decltype(&pcap_dump_close)> dumper{nullptr, pcap_dump_close};
};

capture_writer::capture_writer(const std::string& path) : state_{std::make_unique<state>()} {
    state& s = *state_;
    s.name = path == "-" ? "standard output" : path;
    s.descriptor = path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                               : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (s.descriptor < 0) {
        const std::string cause = std::generic_category().message(errno);
        throw config_error("cannot create " + s.name + ": " + cause +
                           "; name a file in a folder that you can write to");
    }
    s.open_dumper();
}

capture_writer::~capture_writer() = default;

void capture_writer::write(std::int64_t unix_ns, std::span<const std::byte> frame) {
    const auto length = static_cast<std::uint32_t>(frame.size());
    const pcap_pkthdr header{.ts = {unix_ns / 1'000'000'000, unix_ns % 1'000'000'000},
                             .caplen = std::min(length, max_frame_bytes),
                             .len = length};
    if (state_->dumper) {
        // pcap_dump() writes twice, and each write is cheaper with the stream's lock held already.
        FILE* const stream = pcap_dump_file(state_->dumper.get());
        flockfile(stream);
        pcap_dump(reinterpret_cast<u_char*>(state_->dumper.get()), &header,
                  reinterpret_cast<const u_char*>(frame.data()));
        funlockfile(stream);
    }
    if (!state_->dumper || state_->error != 0) {
        state_->fail();
    }
}

void capture_writer::flush() {
    if (state_->dumper && pcap_dump_flush(state_->dumper.get()) != 0) {
        state_->fail();
    }
}

void capture_writer::close() {
    state_->dumper.reset();
    if (state_->error != 0) {
        state_->fail();
    }
}

}  // namespace tutti

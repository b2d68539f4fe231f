// SPDX-License-Identifier: BSD-3-Clause
#include "lib/capture/input.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include <tutti/error.hpp>

namespace tutti::capture {
namespace {

/// Large enough to make system calls rare, and small enough to stay in the L2 cache.
constexpr std::size_t read_bytes = 128 << 10;
constexpr int progress_period_ms = 50;

std::string describe(int error) {
    return std::generic_category().message(error);
}

}  // namespace

class input::file {
public:
    file(const std::string& path, progress on_progress)
        : name{path == "-" ? "standard input" : path}, on_progress_{std::move(on_progress)} {
        // Without O_NONBLOCK, opening a named pipe would wait for its writer, and could not be
        // stopped.
        descriptor_ = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat status {};
        if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) {
            refuse(describe(errno));
        }
        if (S_ISDIR(status.st_mode)) {
            refuse("it is a folder");
        }
        if (isatty(descriptor_) != 0) {
            refuse("it is a terminal");
        }
        size_ = S_ISREG(status.st_mode) ? status.st_size : 0;
        repeatable = S_ISREG(status.st_mode) && path != "-";
    }

    file(const file&) = delete;
    file& operator=(const file&) = delete;
    ~file() { close(descriptor_); }

    /// Whether a read would now return at once.
    bool wait_briefly() const {
        if (on_progress_) {
            on_progress_(done_, size_);
        }
        pollfd ready{descriptor_, POLLIN, 0};
        return poll(&ready, 1, progress_period_ms) > 0;
    }

    /// Waits for at least one byte. 0 is the end.
    std::size_t read(std::span<std::byte> room) {
        while (!ended_) {
            if (!wait_briefly()) {
                continue;
            }
            if (const ssize_t got = ::read(descriptor_, room.data(), room.size()); got >= 0) {
                done_ += got;
                ended_ = got == 0;
                return got;
            }
            if (const int error = errno; error != EINTR && error != EAGAIN) {
                throw device_error("cannot read " + name + ": " + describe(error));
            }
        }
        return 0;
    }

    const std::string name;
    bool repeatable = false;

private:
    [[noreturn]] void refuse(const std::string& cause) {
        if (descriptor_ >= 0) {
            close(descriptor_);
        }
        throw config_error("cannot read " + name + ": " + cause +
                           "; name a pcap or pcapng file, or pipe one in as -");
    }

    progress on_progress_;
    int descriptor_ = -1;
    std::uint64_t size_ = 0;
    std::uint64_t done_ = 0;
    bool ended_ = false;
};

/// zlib's own gzread() would wait for a silent pipe with no way to stop it.
class input::gunzip {
public:
    /// `start` is what has been read of `source` already.
    gunzip(file& source, std::span<const std::byte> start) : source_{source}, packed_(read_bytes) {
        if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) {  // 16 selects the gzip wrapper.
            throw std::bad_alloc{};
        }
        std::ranges::copy(start, packed_.begin());
        offer(start.size());
    }

    gunzip(const gunzip&) = delete;
    gunzip& operator=(const gunzip&) = delete;
    ~gunzip() { inflateEnd(&stream_); }

    /// Waits for at least one byte. 0 is the end.
    std::size_t read(std::span<std::byte> room) {
        stream_.next_out = reinterpret_cast<Bytef*>(room.data());
        stream_.avail_out = room.size();
        for (inflate_some(); stream_.avail_out == room.size(); inflate_some()) {
            if (stream_.avail_in == 0 && offer(source_.read(packed_)) == 0) {
                cut_off = inside_member_;
                break;
            }
        }
        return room.size() - stream_.avail_out;
    }

    bool cut_off = false;

private:
    std::size_t offer(std::size_t bytes) noexcept {
        stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
        stream_.avail_in = bytes;
        return bytes;
    }

    /// A gzip file is any number of members, which archivers may pad with zeros.
    void inflate_some() {
        for (; !inside_member_ && stream_.avail_in > 0 && *stream_.next_in == 0;
             ++stream_.next_in) {
            --stream_.avail_in;
        }
        inside_member_ = inside_member_ || stream_.avail_in > 0;
        const int result = inflate(&stream_, Z_NO_FLUSH);
        if (result == Z_STREAM_END) {
            inflateReset(&stream_);
            inside_member_ = false;
        } else if (result != Z_OK && result != Z_BUF_ERROR) {
            throw config_error(source_.name + " is a damaged gzip file: " +
                               (stream_.msg != nullptr ? stream_.msg : zError(result)) +
                               "; get a fresh copy");
        }
    }

    file& source_;
    std::vector<std::byte> packed_;
    z_stream stream_{};
    bool inside_member_ = true;
};

input::input(const std::string& path, progress on_progress)
    : file_{std::make_unique<file>(path, std::move(on_progress))}, buffer_(read_bytes) {
    const auto start = peek(2);
    if (start.size() >= 2 && start[0] == std::byte{0x1f} && start[1] == std::byte{0x8b}) {
        gunzip_ = std::make_unique<gunzip>(*file_, start);
        consume(start.size());
    }
}

input::~input() = default;

bool input::speaks_before(std::chrono::steady_clock::time_point deadline) const {
    while (begin_ == end_ && !file_->wait_briefly()) {
        if (std::chrono::steady_clock::now() > deadline) {
            return false;
        }
    }
    return true;
}

const std::string& input::name() const noexcept {
    return file_->name;
}

bool input::repeatable() const noexcept {
    return file_->repeatable;
}

bool input::cut_off() const noexcept {
    return gunzip_ && gunzip_->cut_off;
}

void input::fill(std::size_t bytes) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    while (end_ < bytes) {
        if (end_ == buffer_.size()) {
            buffer_.resize(2 * end_);
        }
        const auto room = std::span{buffer_}.subspan(end_);
        const std::size_t got = gunzip_ ? gunzip_->read(room) : file_->read(room);
        if (got == 0) {
            return;
        }
        end_ += got;
    }
}

}  // namespace tutti::capture

// SPDX-License-Identifier: BSD-3-Clause
// Tutti for C. Each call has the contract of the C++ one that it is named after.
//
// A call that returns int gives 0 or a negative errno, and tutti_last_error() then says why:
//   -EINVAL  the arguments cannot work        -ENOMEM  out of memory
//   -EIO     a device, file or system failed
//
// Every struct begins with its size, which shows that the program was built for this library. Set
// that to sizeof, and leave at zero the options that should have their defaults. NULL stands for
// all the defaults. Freeing NULL is fine.
#ifndef TUTTI_TUTTI_H
#define TUTTI_TUTTI_H

#include <tutti/c/device.h>
#include <tutti/c/flow.h>
#include <tutti/c/poll.h>
#include <tutti/c/queues.h>
#include <tutti/c/threads.h>
#include <tutti/c/worker.h>
#include <tutti/export.h>

#ifdef __cplusplus
extern "C" {
#endif

/// One line on this thread's last failure. It is valid until the next.
TUTTI_API const char* tutti_last_error(void);

#ifdef __cplusplus
}
#endif

#endif

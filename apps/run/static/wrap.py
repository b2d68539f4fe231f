#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Usage: wrap.py CC NM OBJCOPY OUTPUT-OBJECT OUTPUT-OPTIONS OBJECT...

Makes the preloaded library's objects into one that can be linked into a program. Each call that
they interpose gets the name that the linker's --wrap looks for, and the options file lists them.
They find DPDK's own calls with dlsym(), which gives way to a table of what --wrap provides.
"""
import subprocess
import sys
from pathlib import Path


def table(calls: list[str]) -> str:
    return "\n".join([
        "#include <string.h>",
        *(f"__attribute__((weak)) void __real_{call}(void);" for call in calls),
        "void* tutti_run_dlsym(void* next, const char* name) {",
        *(f'    if (strcmp(name, "{call}") == 0) return __real_{call};' for call in calls),
        "    return NULL;",
        "}"])


def main(cc: str, nm: str, objcopy: str, whole: str, options: str, *objects: str) -> None:
    listing = subprocess.check_output([nm, "--defined-only", "--extern-only", *objects], text=True)
    calls = sorted(name for name in listing.split() if name.startswith("rte_"))
    renamed = f"{whole}.renamed.o"
    subprocess.run([cc, "-r", *objects, "-o", renamed], check=True)
    subprocess.run([objcopy, "--redefine-sym=dlsym=tutti_run_dlsym", renamed,
                    *(f"--redefine-sym={call}=__wrap_{call}" for call in calls)], check=True)
    subprocess.run([cc, "-r", "-fPIC", "-O2", renamed, "-x", "c", "-", "-o", whole],
                   input=table(calls), text=True, check=True)
    Path(options).write_text("".join(f"--wrap={call}\n" for call in calls))


if __name__ == "__main__":
    main(*sys.argv[1:])

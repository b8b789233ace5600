"""Tuning of the C allocator. It is process-wide, so only the command line applies it."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h


def retain_freed_memory() -> None:
    """By default glibc unmaps a freed tensor, and each page of the next one then faults."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**25)  # its maximum
        mallopt(M_TRIM_THRESHOLD, 2**28)
        mallopt(M_TOP_PAD, 2**26)  # a thread's heap has this size, and is then kept when empty

/* What a program can tell fake_cuda.cpp, and ask it. */
#pragma once

struct FakeWork {
    int microseconds = 0;
    bool crashes = false;
};

/* While it holds, a kernel finishes only if somebody waits for it. */
extern "C" void fake_hold(bool holds);

/*
 * Of "running" kernels; or of all "launches", "captured", "waits", "queries", "events", "contexts".
 */
extern "C" int fake_count(const char *what);

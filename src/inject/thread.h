/* A thread of ours in someone else's program. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* It takes none of the program's signals, and is never joined. */
static inline bool start_thread(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    /* The usual 8 MiB would all be filled in a program that locks its memory. */
    pthread_attr_setstacksize(&attributes, 2 << 20);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&thread, &attributes, function, NULL) == 0;
    /* A program's thread-local storage comes out of the stack, and may not fit. */
    has_started = has_started || pthread_create(&thread, NULL, function, NULL) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started && pthread_detach(thread) == 0;
}

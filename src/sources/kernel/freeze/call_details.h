/* What a blocking call's arguments and result mean. */
#pragma once

#include "sources/kernel/freeze/registers.h"

typedef ARRAY(struct ready_descriptor) descriptor_list;

/* Sets the freeze's kind, and all of the call that the registers alone tell. */
void call_describe(struct freeze *freeze, const struct system_call *call, const char *procfs);

/* Where its time limit is in memory, or 0. */
uint64_t call_timeout_address(const struct system_call *call);
void call_take_timeout(struct freeze *freeze, const struct system_call *call, const uint8_t *bytes);

bool call_wakes_futex(const struct system_call *call, uint64_t address);

/* What the freeze's epoll descriptor has in it. */
void call_list_polled(const struct freeze *freeze, const char *procfs, descriptor_list *polled);

/* Of an epoll call that has returned. What is not among `polled` is looked for afresh. */
void call_take_events(struct freeze *freeze, const uint8_t bytes[PEEK_BYTES], const char *procfs,
                      descriptor_list *polled);

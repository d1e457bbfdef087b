/* One read of one card, whatever its vendor. All of this but _new() runs on the card's worker. */
#pragma once

#include "sources/gpu/backend.h"
#include "sources/gpu/drm/drm_clients.h"
#include "sources/gpu/processes/process_names.h"
#include "sources/gpu/runtime_pm.h"

struct card_reader {
    const struct gpu_backend *backend;
    void *backend_state;
    struct card card;
    struct roots roots;
    struct gpu_request request;
    bool is_located;
    bool has_answered;
    int64_t finished_ns;
    struct gpu_reading reading;
    struct field_set fields;
    struct runtime_pm pm;
    struct drm_clients clients;
    struct process_names names;
};

struct card_reader *card_reader_new(const struct gpu_backend *backend, const struct card *card,
                                    const struct roots *roots, struct gpu_request request);
void card_reader_read(void *state);
void card_reader_free(void *state);

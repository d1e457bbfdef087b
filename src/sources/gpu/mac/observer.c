#include "sources/gpu/mac/observer.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "sources/gpu/mac/service.h"
#include "sources/gpu/sysfs/card_name.h"

enum {
    OPERATION_READ,
    OPERATION_LIST,
    PAGE_SIZE_LIMIT = 4096,
    PATH_LIMIT = 256,
    LISTING_SIZE = 4 * PAGE_SIZE_LIMIT,
    READ_REGISTER = 0x15,
    TAG_PROBE = 0x4c50524f,   /* "LPRO" */
    TAG_SESSION = 0x4c534553, /* "LSES" */
    SESSION_IS_RETIRING = 1 << 12,
};

struct observer {
    atomic_int holders;   /* the backend, and the thread that reads the register */
    pthread_mutex_t lock; /* of the next two; the driver takes one call at a time anyway */
    struct service service;
    enum presence status;

    uint64_t built_id, described_id;
    int64_t asked_ns; /* why it is not ready */
    const char *why_not_ready;
};

/* Linux and Darwin agree up to 34, but for 11. */
static int errno_of(uint64_t word)
{
    static const struct {
        uint64_t theirs;
        int ours;
    } others[] = {{11, EAGAIN}, {36, ENAMETOOLONG}, {38, ENOSYS},    {61, ENODATA},
                  {62, ETIME},  {95, EOPNOTSUPP},   {110, ETIMEDOUT}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (-word == others[i].theirs)
            return others[i].ours;
    return -word <= 34 ? (int)-word : EIO;
}

/* Gives the errno, or 0. The first word of each answer is Linux's. */
static int call_linux(struct observer *observer, struct iokit_call *call)
{
    pthread_mutex_lock(&observer->lock);
    uint32_t result = IOKIT_OK;
    if (observer->status == PRESENT) {
        result = service_call(&observer->service, call);
        bool is_too_old = result == IOKIT_NOT_PERMITTED && call->selector == LINUXGPU_FILE;
        observer->status = is_too_old                  ? ABSENT_TOO_OLD
                           : result == IOKIT_NOT_READY ? ABSENT_NOT_READY
                                                       : service_presence(result);
    }
    bool is_troubled = observer->status != PRESENT;
    pthread_mutex_unlock(&observer->lock);
    return is_troubled ? EAGAIN : result != IOKIT_OK ? EPROTO : errno_of(call->words[0]);
}

/* Each call makes the file anew, so pages of two lengths are not of one file. */
static ssize_t read_pages(struct observer *observer, uint64_t operation, const char *path,
                          char *contents, size_t size)
{
    size_t length = 0;
    contents[0] = '\0';
    if (strlen(path) > PATH_LIMIT)
        return -ENAMETOOLONG;
    for (uint64_t whole = UINT64_MAX; length < MIN(whole, size - 1);) {
        char page[PAGE_SIZE_LIMIT];
        uint64_t words[3];
        struct iokit_call call = {LINUXGPU_FILE,
                                  (uint64_t[]){operation, length},
                                  2,
                                  path,
                                  strlen(path),
                                  words,
                                  COUNT_OF(words),
                                  page,
                                  sizeof page};
        int failure = call_linux(observer, &call);
        if (!failure && (words[1] != call.size || (length > 0 && words[2] != whole) ||
                         length + call.size > words[2] || (call.size == 0 && words[2] > length)))
            failure = EPROTO;
        if (failure) {
            contents[0] = '\0';
            return -failure;
        }
        whole = words[2];
        size_t used = MIN(call.size, size - 1 - length);
        memcpy(contents + length, page, used);
        contents[length += used] = '\0';
    }
    return (ssize_t)length;
}

static ssize_t read_file(const struct card *card, const char *path, char *contents, size_t size)
{
    return read_pages(card->observer, OPERATION_READ, path, contents, size);
}

/* A line is a letter for the kind of entry, a space and the name. */
static int list_folder(const struct card *card, const char *path, file_visitor *visit,
                       void *context)
{
    char listing[LISTING_SIZE];
    ssize_t length = read_pages(card->observer, OPERATION_LIST, path, listing, sizeof listing);
    bool is_cut = length == sizeof listing - 1;
    for (char *rest = listing, *line; (line = strsep(&rest, "\n")) && (rest || !is_cut);)
        if (strlen(line) > 2 && line[1] == ' ' && line[2] != '.')
            visit(line + 2, context);
    return (int)MIN(length, 0);
}

static int read_register(void *observer, uint32_t offset, uint32_t *value)
{
    const uint32_t arguments[] = {offset, 1, UINT32_MAX, 0};
    uint64_t word;
    struct iokit_call call = {LINUXGPU_DRM_INFO,
                              (uint64_t[]){READ_REGISTER, sizeof *value},
                              2,
                              arguments,
                              sizeof arguments,
                              &word,
                              1,
                              NULL,
                              sizeof *value};
    call.bytes = value;
    int failure = call_linux(observer, &call);
    return failure || call.size == sizeof *value ? failure : EPROTO;
}

static void let_go(void *observer)
{
    observer_free(observer);
}

static bool open_registers(const struct card *card, struct register_reader *reader,
                           struct error *why_not)
{
    (void)why_not;
    card->observer->holders++;
    *reader = (struct register_reader){read_register, let_go, card->observer};
    return true;
}

const struct transport observer_transport = {read_file, list_folder, open_registers};

struct observer *observer_new(const struct card *card)
{
    struct observer *observer = calloc(1, sizeof *observer);
    if (!observer)
        return NULL;
    observer->holders = 1;
    observer->service = service_of(card);
    pthread_mutex_init(&observer->lock, NULL);
    return observer;
}

void observer_free(struct observer *observer)
{
    if (!observer || --observer->holders > 0)
        return;
    service_close(&observer->service);
    pthread_mutex_destroy(&observer->lock);
    free(observer);
}

static unsigned read_id(const struct card *card, const char *name)
{
    char text[16];
    read_file(card, name, text, sizeof text);
    return (unsigned)strtoul(text, NULL, 16);
}

enum presence observer_begin(struct observer *observer, struct card *card,
                             struct gpu_reading *reading)
{
    struct service *service = &observer->service;
    uint64_t build[4];
    pthread_mutex_lock(&observer->lock);
    if (observer->status == ABSENT_LOST)
        service_close(service);
    enum presence status = observer->status = service_open(service, true);
    /* This selector waits behind a program's own calls, so it is asked only once. */
    if (status == PRESENT && observer->built_id != service->id) {
        observer->built_id = service->id;
        reading->device.driver_version[0] = '\0';
        if (service_ask(service, LINUXGPU_BUILD, 0, build, COUNT_OF(build)) == IOKIT_OK)
            snprintf(reading->device.driver_version, sizeof reading->device.driver_version,
                     "build %llu", (unsigned long long)build[3]);
    }
    pthread_mutex_unlock(&observer->lock);
    /* Fields may all be repeating, and a card that has gone must not seem to answer. */
    card->vendor_id = read_id(card, "vendor");
    if (observer->described_id != service->id) {
        card->device_id = read_id(card, "device");
        card_name(card, "AMD", reading->device.name);
    }
    status = observer_end(observer, reading);
    observer->described_id = status == PRESENT ? service->id : observer->described_id;
    return status;
}

static void ask_why_not_ready(struct observer *observer)
{
    uint64_t probe[5], session[9];
    struct service *service = &observer->service;
    observer->asked_ns = clock_now();
    bool has_failed = service_ask(service, LINUXGPU_QUERY, TAG_PROBE, probe, 5) == IOKIT_OK &&
                      (int64_t)probe[2] < 0;
    observer->why_not_ready =
        has_failed ? "amdgpu failed to start" : "no program has started a GPU session";
    /* An upgrade of the driver waits for every connection to the old one. */
    if (service_ask(service, LINUXGPU_QUERY, TAG_SESSION, session, 9) == IOKIT_OK &&
        session[1] & SESSION_IS_RETIRING)
        service_close(service);
}

enum presence observer_end(struct observer *observer, struct gpu_reading *reading)
{
    pthread_mutex_lock(&observer->lock);
    enum presence status = observer->status;
    if (status == ABSENT_NOT_READY && clock_now() - observer->asked_ns >= NS_PER_S)
        ask_why_not_ready(observer);
    if (status == ABSENT_LOST)
        service_close(&observer->service);
    pthread_mutex_unlock(&observer->lock);
    reading->detail = status == ABSENT_NOT_READY ? observer->why_not_ready
                      : status == ABSENT_TOO_OLD ? "it needs mac_linuxgpu 0.1.125 or later"
                                                 : NULL;
    return status;
}

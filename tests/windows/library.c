/* The DLL of program.c. It includes the two headers in the other order. */
#include <windows.h>

#include <gpuwhy/scope.h>

#ifdef __cplusplus
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT __declspec(dllexport)
#endif

EXPORT void begin_logs(void)
{
    gpuwhy_options options = {"library", "logs/x", 0, 0};
    if (!gpuwhy_init(&options))
        abort();
}

EXPORT void work(void)
{
    GPUWHY_SCOPE ("library")
        continue;
}

/* That is after ExitProcess() has killed the writer's thread. */
EXPORT void work_at_the_very_end(void)
{
    atexit(work);
}

/* Holds the writer's thread between two rounds, so that it is not killed within one by chance. */
static gpuwhy_impl_word writer_id;

static void note_writer(bool waits)
{
    (void)waits;
    GPUWHY_IMPL_RELEASE(writer_id, GetCurrentThreadId());
}

EXPORT void await_nap(void)
{
    static const gpuwhy_backend backend = {note_writer, NULL};
    gpuwhy_set_backend(&backend);
    while (!GPUWHY_IMPL_ACQUIRE(writer_id))
        Sleep(1);
    HANDLE thread = OpenThread(THREAD_ALL_ACCESS, FALSE, (DWORD)writer_id);
    struct gpuwhy_impl_scopelog_writer *writer =
        (struct gpuwhy_impl_scopelog_writer *)(void *)gpuwhy_impl_known_scopes()->writer;
    for (CONTEXT context;; Sleep(1)) {
        context.ContextFlags = CONTEXT_CONTROL;
        SuspendThread(thread);
        GetThreadContext(thread, &context); /* which waits until it has stopped */
        if (GPUWHY_IMPL_ACQUIRE(writer->thread.state) == GPUWHY_IMPL_SCOPELOG_NAPPING)
            return;
        ResumeThread(thread);
    }
}

EXPORT BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    if (reason == DLL_PROCESS_ATTACH && GetEnvironmentVariableA("LOG_IN_DLL_MAIN", NULL, 0)) {
        begin_logs();
        work();
        gpuwhy_shutdown();
    }
    return TRUE;
}

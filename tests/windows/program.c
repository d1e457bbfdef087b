/* Usage: program.exe WHAT LOG_PATH [ROTATE_BYTES]. Valid as C and as C++. */
#include <gpuwhy/scope.h>

#include <windows.h>

#include <shellapi.h>

static char log_path[8192];

static void one_scope(const char *name, const char *tag)
{
    gpuwhy_scope scope = gpuwhy_scope_begin(name, tag);
    gpuwhy_scope_end(&scope);
}

static DWORD WINAPI nest(void *unused)
{
    (void)unused;
    for (int i = 0; i < 500; i++)
        GPUWHY_SCOPE ("outer")
            one_scope("inner", "tag");
    return 0;
}

static void threads(void)
{
    HANDLE handles[4];
    for (int i = 0; i < 4; i++)
        handles[i] = CreateThread(NULL, 0, nest, NULL, 0, NULL);
    WaitForMultipleObjects(4, handles, TRUE, INFINITE);
}

static void names(void)
{
    static char long_name[2000];
    memset(long_name, 'x', sizeof long_name - 1);
    one_scope("\"quoted\" back\\slash\r\n\x1a", "\t");
    one_scope("\xe6\x97\xa5 \xff", NULL);
    one_scope(long_name, NULL);
}

static void numbered(int first, int count)
{
    for (int i = first; i < first + count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        one_scope(name, NULL);
    }
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static void meet_the_test(void)
{
    say("waiting");
    getchar();
}

/* Opens the log as a viewer would, while it outgrows its size. */
static void watched(DWORD sharing)
{
    char path[sizeof log_path + 16];
    snprintf(path, sizeof path, "%s.scope.log", log_path);
    HANDLE reader = CreateFileA(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | sharing,
                                NULL, OPEN_EXISTING, 0, NULL);
    if (reader == INVALID_HANDLE_VALUE)
        exit(3);
    numbered(0, 100);
    meet_the_test();
    CloseHandle(reader);
    numbered(100, 100);
}

static void call(HMODULE library, const char *name)
{
    ((void (*)(void))(void (*)(void))GetProcAddress(library, name))();
}

/* The library begins the logs, and nobody ends them. */
static int guest(const char *what)
{
    HMODULE library = LoadLibraryA("library.dll");
    call(library, "begin_logs");
    call(library, "work");
    if (strcmp(what, "guest-busy") == 0)
        numbered(0, 20000);
    if (strcmp(what, "guest-freed") == 0)
        FreeLibrary(library);
    one_scope("program", NULL);
    if (strcmp(what, "guest-exit-process") == 0) {
        call(library, "work_at_the_very_end");
        call(library, "await_nap");
        ExitProcess(0);
    }
    return 0;
}

static void host(void)
{
    GPUWHY_SCOPE ("program") {
        for (int i = 0; i < 2; i++) {
            HMODULE library = LoadLibraryA("library.dll");
            call(library, "work");
            FreeLibrary(library);
        }
    }
    say(GetModuleHandleA("library.dll") ? "loaded" : "unloaded");
}

int main(int argc, char **argv)
{
    const char *what = argv[1];
    WideCharToMultiByte(CP_UTF8, 0, CommandLineToArgvW(GetCommandLineW(), &argc)[2], -1, log_path,
                        sizeof log_path, NULL, NULL);
    SetLastError(1234);
    one_scope("too early", NULL);
    if (GetLastError() != 1234)
        return 4;
    if (strncmp(what, "guest", 5) == 0)
        return guest(what);
    if (strcmp(what, "in-dll-main") == 0) {
        SetEnvironmentVariableA("LOG_IN_DLL_MAIN", "1");
        return !FreeLibrary(LoadLibraryA("library.dll"));
    }

    gpuwhy_options options = {"program", log_path, strcmp(what, "sampled") ? 0U : 5U,
                              argc > 3 ? strtoul(argv[3], NULL, 10) : 0};
    if (!gpuwhy_init(&options))
        say(gpuwhy_init_error());
    if (strcmp(what, "threads") == 0) {
        threads();
    } else if (strcmp(what, "names") == 0) {
        names();
    } else if (strcmp(what, "host") == 0) {
        host();
    } else if (strcmp(what, "many") == 0) {
        meet_the_test();
        numbered(0, 3000);
    } else if (strcmp(what, "flood") == 0) {
        numbered(0, 40000);
    } else if (strncmp(what, "watched", 7) == 0) {
        watched(what[7] ? FILE_SHARE_DELETE : 0);
    } else if (strcmp(what, "sampled") == 0) {
        GPUWHY_SCOPE ("open")
            meet_the_test();
    } else if (strcmp(what, "exit") == 0) {
        GPUWHY_SCOPE ("open")
            exit(0);
    } else {
        SetCurrentDirectoryA("C:\\"); /* The logs must stay where they began. */
        one_scope("plain", NULL);
    }
    gpuwhy_shutdown();
    one_scope("too late", NULL);
    return 0;
}

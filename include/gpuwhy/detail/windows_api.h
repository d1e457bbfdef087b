/*
 * The few functions of kernel32 that scopes call. Part of <gpuwhy/scope.h>.
 *
 * <windows.h> would define min, max, ERROR and thousands more in the program, and settle options
 * that are the program's to choose. These have exactly its types, so it may come before or after.
 */
#ifndef GPUWHY_DETAIL_WINDOWS_API_H
#define GPUWHY_DETAIL_WINDOWS_API_H

#ifdef __GNUC__
#pragma GCC system_header
#endif

GPUWHY_IMPL_BEGIN_C

struct _BY_HANDLE_FILE_INFORMATION;
struct _FILETIME;
struct _OVERLAPPED;
struct _SECURITY_ATTRIBUTES;
struct HINSTANCE__;
union _LARGE_INTEGER;
union _ULARGE_INTEGER;

typedef unsigned long gpuwhy_impl_dword;
#ifdef NO_STRICT
typedef void *gpuwhy_impl_hmodule;
#else
typedef struct HINSTANCE__ *gpuwhy_impl_hmodule;
#endif
#ifdef _WIN64
typedef unsigned long long gpuwhy_impl_size;
typedef long long(__stdcall *gpuwhy_impl_farproc)();
#else
typedef unsigned long gpuwhy_impl_size;
typedef int(__stdcall *gpuwhy_impl_farproc)();
#endif

#define GPUWHY_IMPL_WIN(type) __declspec(dllimport) type __stdcall

GPUWHY_IMPL_WIN(gpuwhy_impl_dword) GetLastError(void);
GPUWHY_IMPL_WIN(void) SetLastError(gpuwhy_impl_dword);
GPUWHY_IMPL_WIN(int) CloseHandle(void *);

/* Clocks */
GPUWHY_IMPL_WIN(int) QueryPerformanceCounter(union _LARGE_INTEGER *);
GPUWHY_IMPL_WIN(int) QueryPerformanceFrequency(union _LARGE_INTEGER *);
GPUWHY_IMPL_WIN(void) GetSystemTimePreciseAsFileTime(struct _FILETIME *);
GPUWHY_IMPL_WIN(void) Sleep(gpuwhy_impl_dword);

/* Memory */
GPUWHY_IMPL_WIN(void *) GetProcessHeap(void);
GPUWHY_IMPL_WIN(void *)
VirtualAlloc(void *, gpuwhy_impl_size, gpuwhy_impl_dword, gpuwhy_impl_dword);
GPUWHY_IMPL_WIN(void *)
CreateFileMappingA(void *, struct _SECURITY_ATTRIBUTES *, gpuwhy_impl_dword, gpuwhy_impl_dword,
                   gpuwhy_impl_dword, const char *);
GPUWHY_IMPL_WIN(void *)
MapViewOfFile(void *, gpuwhy_impl_dword, gpuwhy_impl_dword, gpuwhy_impl_dword, gpuwhy_impl_size);
GPUWHY_IMPL_WIN(int) UnmapViewOfFile(const void *);

/* Modules and threads */
GPUWHY_IMPL_WIN(gpuwhy_impl_hmodule) GetModuleHandleA(const char *);
GPUWHY_IMPL_WIN(int) GetModuleHandleExA(gpuwhy_impl_dword, const char *, gpuwhy_impl_hmodule *);
GPUWHY_IMPL_WIN(gpuwhy_impl_farproc) GetProcAddress(gpuwhy_impl_hmodule, const char *);
GPUWHY_IMPL_WIN(gpuwhy_impl_dword) GetCurrentProcessId(void);
GPUWHY_IMPL_WIN(gpuwhy_impl_dword) GetCurrentThreadId(void);
GPUWHY_IMPL_WIN(void *)
CreateThread(struct _SECURITY_ATTRIBUTES *, gpuwhy_impl_size,
             gpuwhy_impl_dword(__stdcall *)(void *), void *, gpuwhy_impl_dword,
             gpuwhy_impl_dword *);
GPUWHY_IMPL_WIN(void *) CreateEventA(struct _SECURITY_ATTRIBUTES *, int, int, const char *);
GPUWHY_IMPL_WIN(int) SetEvent(void *);
GPUWHY_IMPL_WIN(gpuwhy_impl_dword) WaitForSingleObject(void *, gpuwhy_impl_dword);

/* Paths */
GPUWHY_IMPL_WIN(int)
MultiByteToWideChar(unsigned, gpuwhy_impl_dword, const char *, int, wchar_t *, int);
GPUWHY_IMPL_WIN(int)
WideCharToMultiByte(unsigned, gpuwhy_impl_dword, const wchar_t *, int, char *, int, const char *,
                    int *);
GPUWHY_IMPL_WIN(gpuwhy_impl_dword)
GetFullPathNameW(const wchar_t *, gpuwhy_impl_dword, wchar_t *, wchar_t **);
GPUWHY_IMPL_WIN(gpuwhy_impl_dword) GetFileAttributesW(const wchar_t *);
GPUWHY_IMPL_WIN(int) CreateDirectoryW(const wchar_t *, struct _SECURITY_ATTRIBUTES *);
GPUWHY_IMPL_WIN(int) MoveFileExW(const wchar_t *, const wchar_t *, gpuwhy_impl_dword);
GPUWHY_IMPL_WIN(int)
GetDiskFreeSpaceExW(const wchar_t *, union _ULARGE_INTEGER *, union _ULARGE_INTEGER *,
                    union _ULARGE_INTEGER *);

/* Files */
GPUWHY_IMPL_WIN(void *)
CreateFileW(const wchar_t *, gpuwhy_impl_dword, gpuwhy_impl_dword, struct _SECURITY_ATTRIBUTES *,
            gpuwhy_impl_dword, gpuwhy_impl_dword, void *);
GPUWHY_IMPL_WIN(int) GetFileInformationByHandle(void *, struct _BY_HANDLE_FILE_INFORMATION *);
GPUWHY_IMPL_WIN(int)
ReadFile(void *, void *, gpuwhy_impl_dword, gpuwhy_impl_dword *, struct _OVERLAPPED *);
GPUWHY_IMPL_WIN(int)
WriteFile(void *, const void *, gpuwhy_impl_dword, gpuwhy_impl_dword *, struct _OVERLAPPED *);
GPUWHY_IMPL_WIN(gpuwhy_impl_dword) SetFilePointer(void *, long, long *, gpuwhy_impl_dword);
GPUWHY_IMPL_WIN(int) SetEndOfFile(void *);
GPUWHY_IMPL_WIN(int)
LockFileEx(void *, gpuwhy_impl_dword, gpuwhy_impl_dword, gpuwhy_impl_dword, gpuwhy_impl_dword,
           struct _OVERLAPPED *);
GPUWHY_IMPL_WIN(int)
UnlockFileEx(void *, gpuwhy_impl_dword, gpuwhy_impl_dword, gpuwhy_impl_dword, struct _OVERLAPPED *);

GPUWHY_IMPL_END_C

#endif

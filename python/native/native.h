/* gpuwhy._native. gpuwhy/_native.pyi lists what Python sees of it. */
#pragma once

#define Py_LIMITED_API 0x03080000
#include <Python.h>

/* The scope writer is linked in, and stands where C programs have its generated header. */
#include <gpuwhy/detail/layout.h>
#define GPUWHY_WRITER_H
#define gpuwhy_impl_scopelog_start_alone scopelog_start_alone
gpuwhy_impl_starter scopelog_start_alone;

/* The package's own libgpuwhy, for machines that have none installed. */
extern char packaged_library[4096];
#define GPUWHY_LIBRARY_PATH packaged_library

#define GPUWHY_NO_WRITER
#include "gpuwhy/scope.h"

/* Gives bytes of valid UTF-8 without NUL. `what` names the argument if it is not a str. */
PyObject *encode_text(PyObject *text, const char *what);

/* gpuwhy_init() and gpuwhy_shutdown(), which SIGTERM must not interrupt. They need no GIL. */
bool start_logs(const gpuwhy_options *options);
void end_logs(void);

/* Has SIGTERM end the logs before it kills, unless the program handles or ignores it. */
void end_logs_at_sigterm(void);

PyObject *make_scope_type(void);

extern PyMethodDef scope_functions[];
extern PyMethodDef probe_functions[];

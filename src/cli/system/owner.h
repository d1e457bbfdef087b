/*
 * Whose files are made under sudo. With the rights of the user who typed it they are that user's,
 * and a link planted in their home gains nothing.
 */
#pragma once

#include <pwd.h>
#include <stdbool.h>

/* For files in the user's home. */
void owner_set(const struct passwd *user);

/* Under sudo, all files are the user's, wherever they go. */
void owner_takes_all(void);
bool owner_has_all(void);

/* For this thread, around writes that may make more files. */
void owner_act_as(bool does);

#include "base/user.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/platform.h"

bool user_is_trusted(uid_t user)
{
    const char *typed_sudo = geteuid() == 0 ? platform_trusted_variable("SUDO_UID") : NULL;
    return user == 0 || user == geteuid() || (typed_sudo && user == strtoul(typed_sudo, NULL, 10));
}

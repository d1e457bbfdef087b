#include "cli/system/owner.h"

#include <grp.h>
#include <unistd.h>

#include "base/platform.h"
#include "cli/system/privilege.h"

static struct {
    uid_t uid; /* 0 for none */
    gid_t gid;
    bool has_all;
} owner;

void owner_set(const struct passwd *user)
{
    owner.uid = user->pw_uid;
    owner.gid = user->pw_gid;
}

void owner_takes_all(void)
{
    const struct passwd *user = privilege_invoking_user();
    if (!user)
        return;
    owner_set(user);
    owner.has_all = true;
    /* Root's groups must not open a file that the user's would not. */
    if (initgroups(user->pw_name, owner.gid) != 0)
        setgroups(0, NULL);
}

bool owner_has_all(void)
{
    return owner.has_all;
}

void owner_act_as(bool does)
{
    if (!owner.uid)
        return;
    if (does)
        platform_use_files_as(owner.uid, owner.gid);
    else
        platform_use_files_as_self();
}

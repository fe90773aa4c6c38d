/* Stands in for sssd's module: it knows one user, who is not in /etc/passwd. */
#include <nss.h>
#include <pwd.h>

enum nss_status _nss_directory_getpwuid_r(uid_t id, struct passwd *out);

enum nss_status _nss_directory_getpwuid_r(uid_t id, struct passwd *out)
{
    if (id != 4242)
        return NSS_STATUS_NOTFOUND;
    *out = (struct passwd){"etl", "x", id, id, "", "/home/etl", "/bin/sh"};
    return NSS_STATUS_SUCCESS;
}

#include "base/dynamic.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static ice_status load(ice_dynamic *library, ice_error *err)
{
    void *handle = dlopen(library->file, RTLD_LAZY);

    if (!handle)
        return ice_error_set(err, ICE_UNSUPPORTED, "%s is needed for this: %s", library->file,
                             dlerror());
    for (size_t i = 0; library->names[i]; i++) {
        void *function = dlsym(handle, library->names[i]);
        if (!function)
            return ice_error_set(err, ICE_UNSUPPORTED, "%s is too old: it lacks %s", library->file,
                                 library->names[i]);
        memcpy((char *)library->functions + i * sizeof function, &function, sizeof function);
    }
    library->loaded = true;
    return ICE_OK;
}

ice_status ice_dynamic_load(ice_dynamic *library, ice_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    ice_status rc = library->loaded ? ICE_OK : load(library, err);
    pthread_mutex_unlock(&lock);
    return rc;
}

// Volumes and mounts, as Kubernetes writes them.
#include "draft.h"

#define EXECUTABLE_MODE 0755 // a ConfigMap keeps no modes, and scripts are what it mostly holds

json_object *volume_mount(const char *volume, const char *path, const char *sub_path, bool read_only) {
    autofree char *relative = path_join("", sub_path);
    return JSON_OBJECT({"name", json_text(volume)}, {"mountPath", json_text(path)},
                       {"subPath", json_text(text_or(relative, NULL))},
                       {"readOnly", read_only ? json_flag(true) : NULL});
}

json_object *empty_volume(const char *name) {
    return JSON_OBJECT({"name", json_text(name)}, {"emptyDir", json_object_new_object()});
}

json_object *source_volume(const char *name, json_object *source, bool read_only, const char *host_type) {
    json_object *volume = JSON_OBJECT({"name", json_text(name)});
    if (json_member(source, "pvc")) {
        json_set(volume, "persistentVolumeClaim.claimName", json_clone(json_at(source, "pvc.claimName")));
        json_set(volume, "persistentVolumeClaim.readOnly", read_only ? json_flag(true) : NULL);
    } else if (json_member(source, "nfs")) {
        json_set(volume, "nfs", json_clone(json_member(source, "nfs")));
        json_set(volume, "nfs.readOnly", read_only ? json_flag(true) : NULL);
    } else if (json_member(source, "hostPath")) {
        json_set(volume, "hostPath.path", json_clone(json_at(source, "hostPath.path")));
        json_set(volume, "hostPath.type", json_text(host_type));
    } else {
        json_set(volume, "configMap.name", json_clone(json_at(source, "configMap.name")));
        json_set(volume, "configMap.defaultMode", json_integer(EXECUTABLE_MODE));
    }
    return volume;
}

// The mounts take over the volume's readOnly, since the volume that stays may become writable.
static void move_mounts(json_object *pod, json_object *volume, json_object *kept) {
    bool read_only = json_flag_at(volume, "persistentVolumeClaim.readOnly");
    autojson *containers = all_containers(pod);
    JSON_FOR_EACH (container, containers) {
        JSON_FOR_EACH (mount, json_member(container, "volumeMounts")) {
            if (!is_object(mount) || !text_equal(json_text_at(mount, "name"), json_text_at(volume, "name")))
                continue;
            json_set_member(mount, "name", json_text(json_text_at(kept, "name")));
            json_set_member(mount, "readOnly", read_only ? json_flag(true) : NULL);
        }
    }
}

void fold_claims(json_object *pod) {
    json_object *distinct = json_object_new_array();
    JSON_FOR_EACH (volume, json_member(pod, "volumes")) {
        const char *claim = json_text_at(volume, "persistentVolumeClaim.claimName");
        json_object *kept =
            text_is_empty(claim) ? NULL : json_find(distinct, "persistentVolumeClaim.claimName", claim);
        if (!kept) {
            json_append(distinct, json_object_get(volume));
            continue;
        }
        move_mounts(pod, kept, kept);
        move_mounts(pod, volume, kept);
        if (!json_flag_at(volume, "persistentVolumeClaim.readOnly"))
            json_object_object_del(json_member(kept, "persistentVolumeClaim"), "readOnly");
    }
    json_set_member(pod, "volumes", distinct);
}

// What the readers of the configuration's sections share.
#pragma once

#include <ffdl/job/config.h>

// `shape` has each key that may be given, with a value of its type. An empty mapping in it allows any keys.
bool check_shape(json_object *value, json_object *shape, const char *path, struct error *error);
// The choices are written as in a message: "A, B, C".
bool check_choice(const char *value, const char *choices, const char *path, struct error *error);

bool read_default_results(struct config *config, json_object *section, struct error *error);
bool read_node_health(struct node_health_config *health, json_object *values, struct error *error);
void node_health_clear(struct node_health_config *health);
bool read_notifications(struct config *config, json_object *section, struct error *error);
void notifications_clear(struct config *config);

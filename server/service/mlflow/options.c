#include "server/service/mlflow/options.h"

#include "core/export/report/report.h"

constexpr int MAX_EXPERIMENT_BYTES = 500; /* MLflow's limit */
constexpr int MAX_RANKS_BYTES = 10000;

static const struct option {
    const char *name;
    json_type type;
    const char *setting; /* that gives its default, or nullptr */
} OPTIONS[] = {
    {"format", JSON_STRING, "mlflow_format"},
    {"ranks", JSON_STRING, "mlflow_ranks"},
    {"max_reports", JSON_INTEGER, "mlflow_max_reports"},
    {"traces", JSON_TRUE, "mlflow_traces"},
    {"experiment", JSON_STRING, "mlflow_experiment"},
    {"capture", JSON_INTEGER, nullptr},
    {"mlflow_run_id", JSON_STRING, nullptr},
    {"new_run", JSON_TRUE, nullptr},
};

static int check_value(const char *name, const char *text, struct error *err)
{
    if (text_equals(name, "format"))
        return report_formats_parse(text, &(struct report_formats){}, err);
    if (text_equals(name, "mlflow_run_id"))
        return mlflow_check_run_id(text, err);
    if (strlen(text) > (text_equals(name, "ranks") ? MAX_RANKS_BYTES : MAX_EXPERIMENT_BYTES))
        return error_set(err, ERROR_BAD_REQUEST, "is too long");
    SCOPED_JSON json_t *params = json_pack("{s:o}", name, json_text(text));
    return report_check_options(&(struct query){.params = params}, err);
}

json_t *publication_parse_defaults(const json_t *settings, struct error *err)
{
    SCOPED_JSON json_t *defaults = json_pack("{s:s, s:o}", "format", "xlsx", "max_reports",
                                             json_sprintf("%d", DEFAULT_MAX_REPORTS));
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        const struct option *option = &OPTIONS[i];
        const char *text = option->setting ? setting_get_text(settings, option->setting) : nullptr;
        if (text == nullptr || *text == '\0')
            continue;
        if (check_value(option->name, text, err) != 0) {
            setting_prefix_error(option->setting, err);
            return nullptr;
        }
        json_object_set_new(defaults, option->name, json_text(text));
    }
    return TAKE_POINTER(defaults);
}

static int add_option(json_t *options, const char *name, json_t *value, struct error *err)
{
    const struct option *option = OPTIONS;
    while (option < OPTIONS + COUNT_OF(OPTIONS) && !text_equals(option->name, name))
        option++;
    if (option == OPTIONS + COUNT_OF(OPTIONS))
        return error_set(err, ERROR_BAD_REQUEST, "is not an option");
    if (json_is_null(value))
        return 0;
    if ((json_is_false(value) ? JSON_TRUE : json_typeof(value)) != option->type)
        return error_set(err, ERROR_BAD_REQUEST, "must be %s",
                         option->type == JSON_STRING    ? "a string"
                         : option->type == JSON_INTEGER ? "an integer"
                                                        : "true or false");
    json_t *text = json_is_string(value)    ? json_incref(value)
                   : json_is_integer(value) ? json_sprintf("%lld", json_integer_value(value))
                                            : json_string(json_is_true(value) ? "1" : "0");
    json_object_set_new(options, name, text);
    return check_value(name, json_string_value(text), err);
}

static int read_body(json_t *options, json_t *body, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach(body, name, value) {
        if (add_option(options, name, value, err) != 0)
            return error_prefix(err, "%.80s", name);
    }
    if (!json_is_true(json_object_get(body, "new_run")))
        json_object_del(options, "new_run");
    else if (json_object_get(options, "mlflow_run_id") != nullptr)
        return error_set(err, ERROR_BAD_REQUEST, "give new_run or mlflow_run_id, not both");
    if (json_string_length(json_object_get(options, "experiment")) == 0)
        json_object_del(options, "experiment");
    return 0;
}

json_t *publication_options_from_body(json_t *body, struct error *err)
{
    SCOPED_JSON json_t *options = json_object();
    return read_body(options, body, err) == 0 ? TAKE_POINTER(options) : nullptr;
}

json_t *publication_options_json(const json_t *options, const json_t *defaults)
{
    json_t *typed = json_object();
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        const char *name = OPTIONS[i].name;
        const json_t *source = json_object_get(options, name) != nullptr ? options : defaults;
        if (OPTIONS[i].setting == nullptr)
            continue;
        if (OPTIONS[i].type == JSON_STRING)
            json_object_set_new(typed, name, json_text(json_get_text(source, name)));
        else if (OPTIONS[i].type == JSON_INTEGER)
            json_object_set_new(typed, name, json_integer(json_get_int(source, name, 0)));
        else
            json_object_set_new(typed, name, json_boolean(json_get_int(source, name, 0)));
    }
    return typed;
}

# shellcheck shell=bash
# UNTESTED: this plugin has never been run in a DevStack. In local.conf:
#
#     enable_plugin placeable <this repository's URL>

# Restarts a service under uWSGI with another WSGI module, and waits for its URL.
function serve_placeable_module {
    local service=$1 uwsgi_conf=$2 module=$3 url=$4
    # An older DevStack names a script, and uWSGI must not be given both.
    inidelete "$uwsgi_conf" uwsgi wsgi-file
    iniset "$uwsgi_conf" uwsgi module "$module"
    restart_service "devstack@$service.service"
    if ! wait_for_service "$SERVICE_TIMEOUT" "$url"; then
        die "$LINENO" "$service did not start with $module"
    fi
}

function start_placeable_ledger {
    "$PLACEMENT_BIN_DIR/placeable-manage" --config-file "$PLACEMENT_CONF" db sync
    serve_placeable_module placement-api "$PLACEMENT_UWSGI_CONF" \
        placeable_plugin.ledger.wsgi:application \
        "$PLACEMENT_SERVICE_PROTOCOL://$PLACEMENT_SERVICE_HOST/placement"
}

# Adds the filter to those that DevStack and other plugins have set, or to Nova's own.
function start_placeable_scheduler {
    local available enabled
    available=$(iniget_multiline "$NOVA_CONF" filter_scheduler available_filters)
    # shellcheck disable=SC2086  # Each word is one value.
    iniset_multiline "$NOVA_CONF" filter_scheduler available_filters \
        ${available:-nova.scheduler.filters.all_filters} \
        placeable_plugin.scheduler.loader.all_filters
    enabled=$(iniget "$NOVA_CONF" filter_scheduler enabled_filters)
    if [[ -z $enabled ]]; then
        enabled=ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter
        enabled+=,ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter
    fi
    iniset "$NOVA_CONF" filter_scheduler enabled_filters "$enabled,PlaceableFilter"
    restart_service devstack@n-sch.service
}

function start_placeable_api {
    iniset "$NOVA_CONF" placeable max_held_percent "$PLACEABLE_MAX_HELD_PERCENT"
    serve_placeable_module n-api "$NOVA_UWSGI_CONF" \
        placeable_plugin.api.wsgi:application \
        "$SERVICE_PROTOCOL://$SERVICE_HOST/compute"
}

if is_service_enabled placeable && [[ $1 == stack ]]; then
    case $2 in
        install)
            setup_develop "$PLACEABLE_DIR" server
            ;;
        extra)
            # By now local.conf has set its filters. The order is an operator's.
            if is_service_enabled placement-api; then start_placeable_ledger; fi
            if is_service_enabled n-sch; then start_placeable_scheduler; fi
            if is_service_enabled n-api; then start_placeable_api; fi
            ;;
    esac
fi

# UNTESTED: this plugin has never been run in a DevStack. In local.conf:
#
#     enable_plugin placeable <this repository's URL>

function start_placeable_scheduler {
    local enabled
    enabled=$(iniget "$NOVA_CONF" filter_scheduler enabled_filters)
    iniset "$NOVA_CONF" filter_scheduler enabled_filters "$enabled,PlaceableFilter"
    iniset_multiline "$NOVA_CONF" filter_scheduler available_filters \
        nova.scheduler.filters.all_filters \
        placeable_plugin.scheduler.loader.all_filters
    restart_process n-sch
}

function start_placeable_ledger {
    "$PLACEMENT_BIN_DIR/placeable-manage" --config-file "$PLACEMENT_CONF" db sync
    iniset "$PLACEMENT_UWSGI_CONF" uwsgi module placeable_plugin.ledger.wsgi:application
    restart_process placement-api
}

function start_placeable_api {
    iniset "$NOVA_CONF" placeable max_held_percent "$PLACEABLE_MAX_HELD_PERCENT"
    iniset "$NOVA_UWSGI_CONF" uwsgi module placeable_plugin.api.wsgi:application
    restart_process n-api
}

if is_service_enabled placeable && [[ $1 == stack ]]; then
    case $2 in
        install)
            setup_develop "$PLACEABLE_DIR" server
            ;;
        extra)
            # Placement's database exists only now. The order is an operator's.
            if is_service_enabled placement-api; then start_placeable_ledger; fi
            if is_service_enabled n-sch; then start_placeable_scheduler; fi
            if is_service_enabled n-api; then start_placeable_api; fi
            ;;
    esac
fi

"""Long runs that try to break the plugin. ``tools/campaign`` starts one."""

---
requires_ansible: ">=2.19.0"
action_groups:
  openstack:
    - metadata:
        extend_group:
          - openstack.cloud.openstack
    - claim
    - dry_run

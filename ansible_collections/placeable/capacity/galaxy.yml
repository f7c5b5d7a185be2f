---
namespace: placeable
name: capacity
version: 0.1.0
description: Dry runs and capacity holds for OpenStack Nova
readme: README.md
authors:
  - The Placeable project
license:
  - Apache-2.0
tags:
  - cloud
  - openstack
dependencies:
  openstack.cloud: ">=2.6.0"

#!/bin/sh
# Runs on each node, in its home folder. Put your own installer here.
set -eu

echo "$VERSION" >version.new
mv version.new version
echo "$NODE_NAME runs $VERSION on $NODE_ADDRESS" | tee -a service.log

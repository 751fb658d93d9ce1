#!/usr/bin/env bash
# Runs the examples that need no data, and reads the demo's graph with protoc.
set -euxo pipefail
demo=$PWD/$1 registration=$PWD/$2 composed=$PWD/$3 custom=$PWD/$4 protoc=$PWD/$5 schema=$PWD/$6
cd "$TEST_TMPDIR"

[[ $("$demo") == *region*fft* && $(head -c 4 mri_demo.png | tail -c 3) == PNG ]]
[[ $("$protoc" --decode phasor.schema.File -I "${schema%/*}" "$schema" <mri_demo.pb) == *IFFTND* ]]
[[ $("$registration" aligned.png) == *23*-41* && -s aligned.png ]]
[[ $("$composed") == *'{1.5+2i, 0'* ]]
[[ $("$custom") == *'{8, 4, 2, 6, 3}' ]]

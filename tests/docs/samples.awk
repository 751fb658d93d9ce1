# Prints the samples in one language of some Markdown pages, as PAGE(name) { ... } for each page.
#
#   awk -v language=cpp -f samples.awk PAGE.md...
#
# A sample sees the names of those above it on its page, and may declare them anew. After each
# comes EXPECT_OK(name) for the results that it declares, so that no error goes unseen.

function close_page() {
  for (; depth > 0; --depth) print "}"
}

FNR == 1 { close_page() }

{ sub(/[ \t\r]+$/, "") }

$1 == "```" language {
  if (depth++ == 0) {
    page = FILENAME
    gsub(/.*\/|\.md$/, "", page)
    gsub(/[^A-Za-z0-9]/, "_", page)
    print "PAGE(" page ")"
  }
  print "{\n#line " FNR + 1 " \"" FILENAME "\""
  inside = 1
  next
}

inside && $1 == "```" {
  print checks
  checks = inside = ""
}

inside {
  print
  if (match($0, /^(const )?(auto|absl::Status|Output|Tensor|phasor_error)[^ =(]* [a-z_0-9]+ =/)) {
    count = split(substr($0, 1, RLENGTH), words, " ")
    checks = checks "EXPECT_OK(" words[count - 1] "); "
  }
}

END { close_page() }

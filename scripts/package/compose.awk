# Takes out of a Compose file whatever needs the source: each `build`, and the services that are only built.
function flush() {
  if (block !~ /^(x-build:|(  #[^\n]*\n)*  e2e:)/ && block !~ /\n    scale: 0/) printf "%s", block
  block = ""
}
/^    build:/ { next }
{ block = block $0 "\n" }
/^$/ { flush() }
END { flush() }

# shellcheck shell=bash
# Puts an image together from Debian's packages. Nothing is installed on the host, and root is not needed.
# A recipe fills $root and ends with `import_as NAME`.
source "$(dirname "${BASH_SOURCE[0]}")/script.sh"

work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
root=$work/root
debian=$work/debian
mkdir "$root" "$debian"

apt_cache=$PWD/.cache/apt
apt_options=(-qq -o "Dir::State::Lists=$apt_cache/lists" -o "Dir::Cache=$apt_cache" -o "APT::Sandbox::User=$(id -un)")

update_package_lists() {
  command -v apt-get >/dev/null ||
    die "Stand-in images are made from Debian's packages and this host has no apt-get: connect it to an image registry, or load the images with 'docker load'."
  mkdir -p "$apt_cache/lists/partial" "$apt_cache/archives/partial"
  [[ $(find "$apt_cache" -maxdepth 1 -name updated -mmin -60) ]] && return
  apt-get "${apt_options[@]}" update
  touch "$apt_cache/updated"
}

# unpack PACKAGE... extracts the packages, and what they need that the host lacks, into $debian.
unpack() {
  local missing package
  update_package_lists
  mapfile -t missing < <(apt-get "${apt_options[@]}" --simulate --no-install-recommends install "$@" | awk '$1 == "Inst" {print $2}')
  mkdir -p "$work/debs"
  (cd "$work/debs" && printf '%s\n' "$@" "${missing[@]}" | sort -u | xargs apt-get "${apt_options[@]}" download)
  for package in "$work"/debs/*.deb; do
    dpkg-deb --extract "$package" "$debian"
  done
  rm -r "$work/debs"
}

# take PATH... copies unpacked files or directories to the same place in the image.
take() { (cd "$debian" && cp -a --parents -t "$root" "${@#/}"); }

# add_libraries PROGRAM... copies the shared libraries that the programs load.
add_libraries() {
  local library triplet
  triplet=$(uname -m)-linux-gnu
  LD_LIBRARY_PATH=$debian/usr/lib/$triplet:$debian/lib/$triplet ldd "$@" |
    awk '/^\t/ {for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i}' | sort -u |
    while read -r library; do install -D "$library" "$root${library#"$debian"}"; done
}

# add_shell gives the image busybox's commands and the accounts that every system has.
add_shell() {
  local applet
  unpack busybox-static
  install -D "$(find "$debian" -type f -path '*/bin/busybox')" "$root/bin/busybox"
  for applet in $("$root/bin/busybox" --list); do
    [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"
  done
  mkdir -p "$root"/{etc,root,home,var/run,var/www,usr/local/bin}
  install -d -m 1777 "$root/tmp"
  printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534:nobody:/home:/bin/false >"$root/etc/passwd"
  printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"
}

# import_as NAME [INSTRUCTION...] turns $root into an image with those Dockerfile instructions.
import_as() {
  local files
  chmod -R go+rX "$root"
  files=$(tar -C "$root" --owner=0 --group=0 -c . | docker import - "$1-files")
  # A build, because `docker import --change` does not take STOPSIGNAL on every engine.
  printf '%s\n' "FROM $1-files" 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "${@:2}" |
    docker build --quiet --tag "$1" - >"$work/log" 2>&1 || die "Could not make $1 from $files: $(cat "$work/log")"
  docker rmi "$1-files" >/dev/null
}

//! A virtual machine that boots from an archive in memory, runs one command and stops. It reaches one address outside.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use bulkhead_tests::{Run, program};
use tempfile::TempDir;

/// Port 6443 of this address leads out of the guest.
pub const FORWARDED: &str = "10.0.2.100";
const SECONDS: &str = "1500";

const INIT: &str = r#"#!/sbin/busybox sh
export PATH=/usr/local/bin:/usr/bin:/sbin
/sbin/busybox --install -s /sbin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
chmod 1777 /tmp
ln -s /proc/self/fd/0 /dev/stdin
ln -s /proc/self/fd/2 /dev/stderr
echo 1 >/proc/sys/kernel/yama/ptrace_scope
echo 0 >/proc/sys/user/max_user_namespaces
insmod /e1000.ko
ifconfig lo up
ifconfig eth0 10.0.2.15 up
dnsmasq --user=root --group=root --pid-file --no-resolv --no-hosts --local=/test/ --addn-hosts=/etc/names
chown -R user "$(cat /etc/writable)"
su user -c "PATH=/usr/local/bin:/usr/bin $(cat /etc/command)"
poweroff -f
"#;

pub struct Machine {
    /// Where Debian's packages lie unpacked.
    packages: PathBuf,
    folder: TempDir,
}

impl Machine {
    pub fn new() -> Self {
        let packages = Run::of(&mut Command::new(program("debian-prefix"))).ok().trim_end().into();
        let machine = Self { packages, folder: tempfile::tempdir().unwrap() };
        for folder in ["proc", "sys", "dev", "tmp", "usr/bin", "usr/lib", "usr/lib64"] {
            fs::create_dir_all(machine.inside(folder)).unwrap();
        }
        ["bin", "lib", "lib64"].iter().for_each(|name| symlink(format!("usr/{name}"), machine.inside(name)).unwrap());
        machine.add(&machine.packages.join("bin/busybox"), "/sbin/busybox".as_ref());
        machine.add_program(&machine.packages.join("usr/sbin/dnsmasq"), "/sbin/dnsmasq".as_ref());
        let card = format!("lib/modules/{}/kernel/drivers/net/ethernet/intel/e1000/e1000.ko", machine.release());
        machine.add(&machine.packages.join(card), "/e1000.ko".as_ref());
        machine.write("/init", INIT);
        fs::set_permissions(machine.inside("init"), fs::Permissions::from_mode(0o755)).unwrap();
        machine.write("/etc/passwd", "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n");
        machine.write("/etc/group", "root:x:0:\nuser:x:1000:\n");
        machine.write("/etc/hosts", "127.0.0.1 localhost\n");
        machine.write("/etc/resolv.conf", "nameserver 127.0.0.53\nsearch corp.test\n");
        machine
    }

    /// A file or a folder.
    pub fn add(&self, from: &Path, to: &Path) {
        fs::create_dir_all(self.inside(to).parent().unwrap()).unwrap();
        Run::of(Command::new("cp").arg("-rLT").arg(from).arg(self.inside(to))).ok();
    }

    /// With the libraries that it loads.
    pub fn add_program(&self, from: &Path, to: &Path) {
        self.add(from, to);
        let libraries = Run::of(Command::new("ldd").arg(from).env("LD_LIBRARY_PATH", self.libraries())).stdout;
        for library in libraries.split_whitespace().filter(|word| word.starts_with('/')).map(Path::new) {
            let is_loader = library.starts_with("/lib64");
            let place =
                if is_loader { library.into() } else { Path::new("/usr/lib").join(library.file_name().unwrap()) };
            self.add(library, &place);
        }
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.inside(path).parent().unwrap()).unwrap();
        fs::write(self.inside(path), text).unwrap();
    }

    /// Gives all that the console showed. The user owns `writable`, and the guest's name server knows `names`.
    pub fn run(&self, command: &str, writable: &Path, names: &[(&str, &str)], outside: SocketAddr) -> String {
        self.write("/etc/command", command);
        self.write("/etc/writable", writable.to_str().unwrap());
        self.write(
            "/etc/names",
            &names.iter().map(|(name, address)| format!("{address} {name}\n")).collect::<String>(),
        );
        let (archive, busybox) = (self.folder.path().join("archive"), self.packages.join("bin/busybox"));
        let mut pack = Command::new("sh");
        pack.args(["-c", r#"chmod -R a+rX . && find . | "$0" cpio -o -H newc -R 0:0"#])
            .arg(&busybox)
            .current_dir(self.inside(""));
        Run::of(pack.stdout(File::create(&archive).unwrap())).ok();

        let forward = format!("tcp:{FORWARDED}:6443-cmd:{} nc {} {}", busybox.display(), outside.ip(), outside.port());
        let mut qemu = Command::new("timeout");
        qemu.arg(SECONDS).arg(self.packages.join("usr/bin/qemu-system-x86_64"));
        qemu.env("LD_LIBRARY_PATH", self.libraries())
            .env("QEMU_MODULE_DIR", self.packages.join("usr/lib/x86_64-linux-gnu/qemu"));
        for firmware in ["usr/share/seabios", "usr/share/qemu"] {
            qemu.arg("-L").arg(self.packages.join(firmware));
        }
        qemu.args("-accel tcg -cpu Nehalem -smp 2 -m 4G -nodefaults -display none -serial stdio -no-reboot".split(' '));
        qemu.args([
            "-netdev",
            &format!("user,id=net,restrict=on,ipv6=off,guestfwd={forward}"),
            "-device",
            "e1000,netdev=net,romfile=",
        ]);
        qemu.arg("-kernel").arg(self.packages.join(format!("boot/vmlinuz-{}", self.release())));
        qemu.arg("-initrd").arg(archive).args(["-append", "console=ttyS0 quiet panic=-1 mitigations=off"]);
        let ended = Run::of(&mut qemu);
        ended.stdout.replace('\r', "") + &ended.stderr
    }

    fn inside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join("root").join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
    }

    fn libraries(&self) -> OsString {
        let folders = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(|folder| self.packages.join(folder));
        std::env::join_paths(folders).unwrap()
    }

    fn release(&self) -> String {
        let release = fs::read_dir(self.packages.join("lib/modules")).unwrap().next().expect("a kernel is unpacked");
        release.unwrap().file_name().into_string().unwrap()
    }
}

import FerryTestSupport
import Glibc
import Testing

/// What `ferry doctor` found. Every finding that is not fine must say what to do.
private struct Report: CustomStringConvertible {
  let outcome: TestProcess.Outcome

  init(_ outcome: TestProcess.Outcome) {
    self.outcome = outcome
    for finding in outcome.events where finding["verdict"] != "ok" {
      #expect(finding["remedy"]?.isEmpty == false, "\(finding)")
    }
  }

  init(of device: TestDevice, _ arguments: String..., options: TestProcess.Options = .init()) async throws {
    self.init(try await device.run(["doctor", "--json"] + arguments, options: options))
  }

  var description: String { outcome.description }

  /// The checks that found a problem, in order.
  var problems: [String] { outcome.events.filter { $0["verdict"] == "problem" }.compactMap { $0["check"] } }

  func says(_ check: String, _ words: String) -> Bool {
    outcome.events.contains {
      $0["check"] == check && "\($0["summary"] ?? "") \($0["remedy"] ?? "")".contains(words)
    }
  }
}

@Suite struct DoctorTests {
  @Test func aHealthyPairHasNoProblems() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let services = [try await alice.serve(), try await bob.serve()]
    let report = try await Report(of: alice, "bob")
    #expect(report.outcome.status == 0 && report.problems.isEmpty, "\(report)")
    #expect(report.says("discovery", "multicast works on eth0, through the built-in responder"))
    #expect(report.says("port", "(process \(services[0].id)) listens on port 23779"))
    #expect(report.says("seen", "bob announces itself") && report.says("reachable", "proved its key"))
    #expect(report.says("trust", "this device trusts bob") && report.says("trust", "bob trusts this device"))
  }

  @Test func anInboxWhoseDiskIsGoneIsAProblem() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    let disk = alice.home["usb"]
    try TestProcess.complete(["sh", "-ec", "mkdir \(disk); mount -t tmpfs usb \(disk)"])
    try await alice.serve(["receive", "--inbox", disk + "/in"]).kill()
    try TestProcess.complete(["umount", "--lazy", disk])
    let report = try await Report(of: alice, "--inbox", disk + "/in")
    #expect(report.problems == ["inbox"] && report.says("inbox", "Mount it at \(disk)"), "\(report)")
    #expect(!report.says("space", "free"))
  }

  @Test func namesTheSystemDaemonWhenItIsInUse() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    let system = try await SystemAvahi(on: alice.host)
    let daemon = try await system.startDaemon()
    let outcome = try await alice.run(["doctor"])
    #expect(
      outcome.output.contains("multicast works on eth0, through the system's avahi-daemon"), "\(outcome)")
    withExtendedLifetime((system, daemon)) {}
  }

  @Test func namesMulticastBlockedOnThisMachine() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    try await alice.host.drop("iifname eth0 udp dport 5353")
    let report = try await Report(of: alice)
    #expect(report.outcome.status == 1 && report.problems == ["discovery"], "\(report)")
    #expect(report.says("discovery", "multicast is blocked on eth0") && report.says("discovery", "5353"))
  }

  @Test func namesMulticastBlockedOnTheWay() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try await alice.host.drop("ip saddr \(bob.host.address) udp dport 5353")
    try await alice.host.drop("ip6 saddr fe80::2 udp dport 5353")
    let service = try await bob.serve()
    async let byName = Report(of: alice, "bob")
    let byAddress = try await Report(of: alice, bob.target)
    #expect(byAddress.says("seen", "multicast is blocked on the way"), "\(byAddress)")
    #expect(byAddress.says("reachable", "proved its key"))
    let unseen = try await byName
    #expect(unseen.says("seen", "multicast"), "\(unseen)")
    try await service.kill()
  }

  @Test(arguments: ["bob", "10.77.0.2"])
  func namesABlockedPort(peer: String) async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    try await bob.host.drop("tcp dport 23779")
    let service = try await bob.serve()
    let report = try await Report(of: alice, peer)
    #expect(report.outcome.status == 1 && report.problems == ["reachable"], "\(report)")
    #expect(
      report.says("reachable", "port 23779 is blocked:") && report.says("reachable", "announces itself"))
    try await service.kill()
  }

  @Test func namesAPortInUse() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    let other = try await TestDevice("other", on: alice.host)
    let squatter = try await other.serve()
    let report = try await Report(of: alice)
    #expect(report.problems == ["port"] && report.says("port", "port 23779 is in use"), "\(report)")
    #expect(try await Report(of: alice, "--port", "23000").problems.isEmpty)
    try await squatter.kill()
  }

  @Test func namesAPeerThatDoesNotTrustThisDevice() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    #expect(try await bob.run(["forget", "alice"]).status == 0)
    let service = try await bob.serve(["receive", "--accept", "trusted"])
    let report = try await Report(of: alice, "bob")
    #expect(report.outcome.status == 1 && report.problems == ["trust"], "\(report)")
    #expect(report.says("trust", "bob does not trust this device") && report.says("trust", alice.id))

    #expect(try await bob.run(["block", alice.id]).status == 0)
    let blocked = try await Report(of: alice, "bob")
    #expect(blocked.problems == ["trust"] && blocked.says("trust", "refuses this device"), "\(blocked)")
    try await service.kill()
  }

  @Test func namesAKnownNameWithAnotherKey() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let impostor = try await TestDevice("bob", on: bob.host)
    let service = try await impostor.serve()
    let report = try await Report(of: alice, "bob")
    #expect(report.problems == ["seen"] && report.says("seen", "is not the known one"), "\(report)")
    try await service.kill()
  }

  @Test func namesAnInboxThatIsNotWritable() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    chmod(try alice.home.makeFolder("Inbox"), 0o555)
    let report = try await Report(of: alice, options: .init(isUnprivileged: true))
    #expect(report.outcome.status == 1 && report.problems == ["inbox"], "\(report)")
    #expect(report.says("inbox", "\(alice.home["Inbox"]) is not writable"))
    #expect(!alice.home.exists("Outbox"))
  }

  @Test func namesAFullDiskAMissingInterfaceAndAnUnknownKey() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    let disk = try Scratch(capacity: 4096)
    try disk.write("filler", randomBytes: 4096)
    try alice.home.write("config.json", #"{"inbx": "x"}"#)
    let report = try await Report(of: alice, "--inbox", disk.path, "--interface", "wlan9")
    #expect(report.problems == ["space", "interfaces"], "\(report)")
    #expect(report.says("interfaces", "eth0") && report.says("configuration", "inbx"))
  }

  @Test(arguments: ["instances", "watches"])
  func namesAnInotifyLimit(limit: String) async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    // A user namespace has limits of its own, so the machine's are left alone.
    let script = "echo 0 >/proc/sys/user/max_inotify_\(limit); \(alice.shellCommand) doctor --json"
    let report = Report(try await alice.host.run(["unshare", "--map-root-user", "sh", "-ec", script]))
    #expect(report.problems == ["inotify"] && report.says("inotify", "max_user_\(limit)"), "\(report)")
  }

  @Test(arguments: [
    ("mount -t tmpfs etc /etc; mkdir /etc/ufw; echo ENABLED=yes >/etc/ufw/ufw.conf", "ufw allow "),
    ("mount -t tmpfs etc /etc; mount -t tmpfs run /run; mkdir /run/firewalld", "firewall-cmd --add-service="),
  ])
  func namesEachFirewallProfile(setup: String, command: String) async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    try alice.home.write("config.json", #"{"localsend": true}"#)
    let script = "\(setup); \(alice.shellCommand) doctor --json"
    let report = Report(try await alice.host.run(["unshare", "--mount", "sh", "-ec", script]))
    for profile in ["ferry", "ferry-web", "ferry-localsend"] {
      #expect(report.says("firewall", "`sudo \(command)\(profile)`"), "\(report)")
    }
  }

  @Test func namesSpaceToKeepThatLeavesNoRoom() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    try alice.home.write("config.json", #"{"keep-free": "1000 TB"}"#)
    let report = try await Report(of: alice)
    #expect(report.problems == ["space"] && report.says("space", "keep-free"), "\(report)")
  }

  @Test func namesABrokenConfiguration() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    try alice.home.write("config.json", #"{"port": "many"}"#)
    let report = try await Report(of: alice)
    #expect(report.outcome.status == 2 && report.says("configuration", "line 1"), "\(report)")
  }
}

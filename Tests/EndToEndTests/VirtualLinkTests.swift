import FerryTestSupport
import Testing

/// Interfaces that look like Ethernet, but are no link to another device.
@Suite(.serialized) struct VirtualLinkTests {
  /// Passes frames between `tap0` and the other host's, over a pair of Unix sockets.
  private static let tunnel = """
    import fcntl, os, select, socket, struct, sys
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, 0x400454CA, struct.pack("16sH", b"tap0", 0x1002))
    own = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    own.bind(sys.argv[1])
    print("ready", flush=True)
    while True:
        try:
            if own in select.select([tap, own], [], [])[0]: os.write(tap, own.recv(2000))
            else: own.sendto(os.read(tap, 2000), socket.MSG_DONTWAIT, sys.argv[2])
        except OSError: pass
    """

  /// Twenty networks with one container each.
  private static let docker = """
    echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad
    unshare --net sh -c 'echo $$; exec sleep infinity' | { read inside
      for n in $(seq 20); do
        ip link add br-$n up type bridge
        ip link add port$n up master br-$n type veth peer name c$n netns $inside
        nsenter --net --target $inside ip link set c$n up
        ip address add 172.18.$n.1/24 dev br-$n
      done
      echo ready; }
    """

  @Test func containersCrowdOutNoCableAndATapVPNIsNotUsed() async throws {
    let (alice, bob) = try await TestDevice.trustingPair()
    let sockets = try Scratch()
    var helpers: [TestProcess] = []
    for (host, other) in [(alice.host, 2), (bob.host, 1)] {
      helpers.append(try host.start(["sh", "-ec", Self.docker]))
      helpers.append(
        try host.start(["python3", "-c", Self.tunnel, sockets["\(host.number)"], sockets["\(other)"]]))
      for helper in helpers { try await helper.waitForText("ready") }
      try await host.shell("ip link set tap0 up; ip address add 10.8.0.\(host.number)/24 dev tap0")
    }
    try alice.lan.addCable(1, rate: "400mbit", hasIPv4: false)
    try await alice.host.limitRate("16mbit")
    let receiver = try await bob.serve(["receive"])
    let size = 24 << 20
    let probe = try await alice.run(["send", "--text", "through the VPN", "--to", "\(bob.id)@10.8.0.2"])
    #expect(probe.status == 0, "\(probe)")
    let outcome = try await alice.run([
      "send", alice.home.write("big", randomBytes: size), "--to", bob.target,
    ])
    #expect(outcome.status == 0, "\(outcome)")
    #expect(try await bob.host.wireBytes(on: "eth1") > size / 3)
    #expect(try await bob.host.wireBytes(on: "tap0") < 100_000)
    withExtendedLifetime((helpers, receiver, sockets)) {}
  }
}

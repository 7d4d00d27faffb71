import FerryTestSupport
import Testing

/// What Ferry says when a radio cannot be used. The daemons are mocks here; scripts/radio runs the real ones.
struct RadioRefusalTests {
  struct Obstacle: CustomTestStringConvertible {
    /// Python that brings the mock into the state.
    let setUp: String
    let words: String

    var testDescription: String { words }
  }

  private static let networkManager = """
    name = 'org.freedesktop.NetworkManager'
    mock = dbus.Interface(bus.get_object(name, '/org/freedesktop'), 'org.freedesktop.DBus.Mock')
    root = bus.get_object(name, '/org/freedesktop/NetworkManager')
    def change(target, interface, key, value):
        target.Set(name + interface, key, value, dbus_interface=dbus.PROPERTIES_IFACE)
    def card(state=30): return bus.get_object(name, mock.AddWiFiDevice('wlan0', 'wlan0', state))
    def answer(method, takes, gives, code):
        root.AddMethod(name, method, takes, gives, code, dbus_interface='org.freedesktop.DBus.Mock')

    """

  private static let bluez = """
    mock = dbus.Interface(bus.get_object('org.bluez', '/'), 'org.bluez.Mock')
    def adapter(**properties):
        added = bus.get_object('org.bluez', mock.AddAdapter('hci7', 'laptop'))
        for key, value in properties.items():
            known = added.GetAll('org.bluez.Adapter1', dbus_interface=dbus.PROPERTIES_IFACE)
            (added.Set if key in known else added.AddProperty)('org.bluez.Adapter1', key, value)

    """

  private func doctor(of device: TestDevice, on check: String) async throws -> String {
    let findings = try await device.run(["doctor", "--json"]).events.filter { $0["check"] == check }
    #expect(findings.map { $0["verdict"] } == ["note"] && findings.first?["remedy"]?.isEmpty == false)
    return findings.first?["summary"] ?? ""
  }

  @Test(arguments: [
    Obstacle(setUp: "", words: "there is no Wi-Fi card"),
    Obstacle(setUp: "card(); change(root, '', 'WirelessHardwareEnabled', False)", words: "blocked by rfkill"),
    Obstacle(setUp: "card(); change(root, '', 'WirelessEnabled', False)", words: "Wi-Fi is turned off"),
    Obstacle(setUp: "card(10)", words: "cannot use the Wi-Fi card wlan0"),
    Obstacle(
      setUp: "change(card(), '.Device.Wireless', 'WirelessCapabilities', dbus.UInt32(0x3F))",
      words: "wlan0 cannot host"),
    Obstacle(
      setUp: "card(); answer('GetPermissions', '', 'a{ss}', 'ret = {\"%s.network-control\": \"no\"}' % name)",
      words: "polkit does not let"),
    Obstacle(
      setUp: """
        mock.AddObject('/active', name + '.Connection.Active', {'Id': 'Hotel', 'Connection': dbus.ObjectPath('/saved')},
            dbus.Array([], '(ssss)'))
        mock.AddObject('/saved', name + '.Settings.Connection', dbus.Dictionary({}, 'sv'),
            [('GetSettings', '', 'a{sa{sv}}', 'ret = {"connection": {"autoconnect": False}}')])
        change(card(100), '.Device', 'ActiveConnection', dbus.ObjectPath('/active'))
        """, words: "would not return to \"Hotel\""),
  ])
  func aHotspotNamesItsObstacleAndTouchesNothing(obstacle: Obstacle) async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    let bus = try await MockBus(on: alice.host)
    let daemon = try await bus.start("networkmanager", as: "org.freedesktop.NetworkManager")
    try await bus.python(Self.networkManager + obstacle.setUp)
    let outcome = try await alice.run(["hotspot"])
    #expect(outcome.status == 1 && outcome.errors.contains(obstacle.words), "\(outcome)")
    #expect(try await doctor(of: alice, on: "hotspot").contains(obstacle.words))
    #expect(daemon.output.contains("GetDevices") && !daemon.output.contains("Activate"))
  }

  @Test func polkitMayRefuseOnlyWhenAsked() async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    let bus = try await MockBus(on: alice.host)
    let daemon = try await bus.start("networkmanager", as: "org.freedesktop.NetworkManager")
    try await bus.python(
      Self.networkManager + """
        card()
        answer('AddAndActivateConnection2', 'a{sa{sv}}ooa{sv}', 'ooa{sv}',
            'raise dbus.exceptions.DBusException("Not authorized", name="%s.PermissionDenied")' % name)
        """)
    let outcome = try await alice.run(["hotspot"])
    #expect(outcome.status == 1 && outcome.output.isEmpty && outcome.errors.contains("polkit"), "\(outcome)")
    #expect(daemon.output.contains("\"bind-activation\": \"dbus-client\""), "\(daemon.output)")

    let join = try alice.start(["hotspot", "join", "cafe"])
    try join.type("short\n")
    let refusal = try await join.waitForExit()
    #expect(refusal.status == 2 && refusal.errors.contains("8 to 63 characters"), "\(refusal)")
  }

  @Test(arguments: [
    Obstacle(setUp: "", words: "no Bluetooth adapter"),
    Obstacle(setUp: "adapter(Powered=False)", words: "Bluetooth is turned off"),
    Obstacle(setUp: "adapter(Powered=False, PowerState='off-blocked')", words: "blocked by rfkill"),
    Obstacle(setUp: "adapter()", words: "lacks Low Energy"),
  ])
  func directNamesWhatIsWrongWithBluetooth(obstacle: Obstacle) async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    let bus = try await MockBus(on: alice.host)
    let daemon = try await bus.start("bluez5", as: "org.bluez")
    try await bus.python(Self.bluez + obstacle.setUp)
    let outcome = try await alice.run(["send", "--direct", "--text", "hi", "--to", "bob"])
    #expect(outcome.status == 3 && outcome.errors.contains(obstacle.words), "\(outcome)")
    #expect(try await doctor(of: alice, on: "bluetooth").contains(obstacle.words))
    #expect(daemon.isRunning)
  }

  @Test func withNoNetworkAndNoBluetoothBothAreNamedAndItemsWait() async throws {
    let (alice, bob) = (
      try await TestDevice("alice", on: LAN(hosts: 1)[1]), try await TestDevice("bob", on: LAN(hosts: 1)[1])
    )
    #expect(try await alice.run(["trust", bob.id, "--as", "bob"]).status == 0)
    try await alice.host.setPlugged(false)
    let outcome = try await alice.run(["send", "--text", "hi", "--to", "bob", "--timeout", "1"])
    #expect(outcome.status == 3 && outcome.errors.contains("on no network, and"), "\(outcome)")
    #expect(outcome.errors.contains("Bluetooth"), "\(outcome)")
    let service = try await alice.serve(["watch"])
    try alice.home.write("Outbox/@bob/note", "note")
    try await waitUntil("the cause in the status") {
      try await alice.run(["status"]).output.contains("on no network, and")
    }
    withExtendedLifetime(service) {}
  }

  @Test(arguments: [false, true])
  func missingDaemonsAreNamed(hasBus: Bool) async throws {
    let alice = try await TestDevice("alice", on: LAN(hosts: 1)[1])
    let bus = hasBus ? try await MockBus(on: alice.host) : nil
    #expect(try await alice.run(["hotspot"]).errors.contains("NetworkManager is not running"))
    #expect(try await alice.run(["pair", "--direct"]).errors.contains("Bluetooth daemon is not running"))
    withExtendedLifetime(bus) {}
  }
}

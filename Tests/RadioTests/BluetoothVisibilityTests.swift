import Testing

@testable import FerryHome

struct BluetoothVisibilityTests {
  private var policy = VisibilityPolicy(records: VisibilityStore.Records(), now: 1000)

  private func network(_ level: Visibility, _ reason: NetworkVisibility.Reason, until: Int64? = nil)
    -> NetworkVisibility
  {
    NetworkVisibility(interface: "wlan0", network: "a", level: level, reason: reason, until: until)
  }

  @Test func beingOpenOnANetworkDoesNotOpenBluetooth() {
    for reason in [NetworkVisibility.Reason.firstNetwork, .offline, .cable, .chosen] {
      #expect(policy.bluetoothLevel(beside: [network(.everyone, reason)]) == .trusted)
    }
    #expect(policy.bluetoothLevel(beside: [network(.everyone, .chosen, until: 2000)]) == .everyone)
  }

  @Test mutating func aUsersPresenceOpensBluetoothUnlessANetworkIsNarrowed() {
    policy.isAttended = true
    let open = network(.everyone, .attended)
    #expect(policy.bluetoothLevel(beside: [open]) == .everyone)
    #expect(policy.bluetoothLevel(beside: [open, network(.trusted, .chosen)]) == .trusted)
    #expect(policy.bluetoothLevel(beside: [open, network(.off, .chosen)]) == .off)
    #expect(policy.bluetoothLevel(beside: [network(.off, .hidden)]) == .off)
  }
}

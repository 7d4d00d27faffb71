import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyResources
import Testing

@testable import FerryHome
@testable import FerryKit

@Suite(.timeLimit(.minutes(3)))
struct ResolverTests {
  /// Announces one device, once its own preparation is done.
  private struct OtherApp: Transport {
    let kind = DeviceID.Kind.localsend
    let device = Device(
      id: DeviceID(kind: .localsend, text: String(repeating: "AB", count: 32)), name: "phone")
    let isPrepared = Watched(false)

    func prepare() { isPrepared.set(true) }
    func rename(to name: String) {}

    func discover(_ found: @escaping @Sendable (Sighting) -> Void) async throws {
      #expect(isPrepared.value, "making our key must not use up the time allowed for the other device")
      found(Sighting(device: device, addresses: ["127.0.0.1:1"]))
      try await untilCancelled()
    }

    func connect(to addresses: [String], expecting id: DeviceID?, for purpose: Purpose) async throws
      -> any DeviceConnection
    {
      throw NearbyError(.unreachable, "nothing answers")
    }
  }

  @Test(arguments: [true, false])
  func onlyAUserWhoIsWaitingVouchesForWhicheverAppAnswers(isAttended: Bool) async throws {
    let alice = try await LoopbackDevice("alice")
    let app = OtherApp()
    let found = try await alice.command(transports: [app]) {
      try await $0.resolver.resolve(try PeerQuery("localsend:phone"), timeout: isAttended ? patience : nil)
    }
    #expect(found.device.id == app.device.id && found.isApproved == isAttended)
  }

  @Test func aNameNeverLeadsToADeviceThatIsKnownByAnother() async throws {
    let alice = try await LoopbackDevice("alice")
    let bob = try newDeviceID()
    try await alice.home.store.trust(bob, as: "bob")
    try await alice.command { service in
      service.directory.record(
        Sighting(device: Device(id: bob, name: "the printer"), addresses: ["127.0.0.1:1"]))
      let error = try await failure {
        try await service.resolver.resolve(try PeerQuery("the printer"), timeout: .seconds(1))
      }
      #expect(error.status == .unreachable)
    }
  }
}

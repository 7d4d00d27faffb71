import FerryTestSupport
import Foundation
import NearbyPlatform
import Testing

@testable import FerryHome
@testable import FerryKit

/// A home that an earlier Ferry wrote must keep working. Never regenerate the fixture: add another.
struct StoredHomeTests {
  @Test func aHomeOfVersionOneOpensWithEverythingInIt() async throws {
    let folder = try Scratch()
    try FileManager.default.copyItem(atPath: repositoryRoot + "/fixtures/home-v1", toPath: folder["home"])
    let configuration = try Configuration(flags: ["home": SettingValue(folder["home"])], environment: [:])
    #expect(configuration.warnings.isEmpty)
    #expect(configuration.settings.name == "bob" && configuration.settings.limit == 5_000_000)

    let home = try await Home(configuration.settings)
    #expect(home.id.description == "E46FCPHW-NG391BVA-B7CC6SEP-XE3N3PNM-CR5N88B4-RM380WSF-ZNCG")
    #expect(
      home.store.devices.map { "\($0.name) \($0.id.kind) \($0.standing) \($0.addresses)" } == [
        #"alice native trusted ["alice.example:23779", "10.77.0.1:23779"]"#,
        "mallory native blocked []", "phone localsend trusted []",
      ])
    #expect(
      try await home.store.history(limit: 10).map { "\($0.outcome) \($0.name) \($0.bytes) \($0.peer.name)" }
        == [
          "failed later.txt 0 alice", "declined bait.txt 0 mallory", "received Grüße.txt 6 alice",
          "delivered notes.txt 6 alice",
        ])
    #expect(try await ControlClient(home).status().unfinishedSends.map(\.name) == ["later.txt"])
    try await home.store.trust(try newDeviceID(), as: "newcomer")
  }

  @Test func aHomeOfVersionOneTakesRulesAndLosesNothing() async throws {
    let folder = try Scratch()
    try FileManager.default.copyItem(atPath: repositoryRoot + "/fixtures/home-v1", toPath: folder["home"])
    let settings = Settings(home: folder.localPath("home"), name: "bob")
    let store = try await Home(settings).store
    let other = try await Home(settings).store
    var devices = store.devices
    let history = try await store.history(limit: 10).map(\.name)
    devices[...0] = try await store.changeRules(of: [devices[0].id]) {
      $0.inbox = LocalPath(bytes: [0x2F, 0xFF])
      $0.asks = true
      $0.maxSize = 5
      $0.allowsUpdate = true
    }[...]
    try await store.setGroup("Family", to: [devices[0].id, devices[2].id])
    devices[0].groups = ["Family"]
    devices[2].groups = ["Family"]
    // A command that was running before the change, and one that starts after it.
    try await other.reload()
    for store in [other, try await Home(settings).store] {
      #expect(store.devices == devices && store.devices[0].rules.maxSize == 5)
      #expect(try await store.history(limit: 10).map(\.name) == history)
    }
  }
}

import FerryHome
import FerryTestSupport
import Foundation
import Nearby
import Testing

struct HomeTests {
  let folder: Scratch

  init() throws { folder = try Scratch() }

  func open(to: String? = nil) async throws -> Home {
    var settings = Settings(home: folder.localPath(), name: "me")
    settings.to = to
    return try await Home(settings)
  }

  @Test func aLostKeyIsToldOnceAndForgottenWhenItIsRestored() async throws {
    #expect(try await open().takeWarnings().isEmpty)
    #expect(try await open().provenance.recentChanges.isEmpty)
    let key = try folder.read("state/identity.pem")
    let lastYear = Date(timeIntervalSinceNow: -365 * 86400)
    for name in folder.list("state/seen") {
      try FileManager.default.setAttributes(
        [.modificationDate: lastYear], ofItemAtPath: folder["state/seen/\(name)"])
    }
    try FileManager.default.removeItem(atPath: folder["state/identity.pem"])
    #expect(try await open().takeWarnings().map { $0.contains("was lost or replaced") } == [true])
    #expect(try await open().takeWarnings().isEmpty)
    #expect(try await open().provenance.recentChanges.count == 1)
    try folder.write("state/identity.pem", key)
    #expect(try await open().takeWarnings().isEmpty)
    #expect(try await open().provenance.recentChanges.isEmpty)
  }

  @Test(arguments: [false, true])
  func aHomeOfVersionOneWarnsOnlyIfItLostItsKey(isLost: Bool) async throws {
    try FileManager.default.copyItem(
      atPath: repositoryRoot + "/fixtures/home-v1/state", toPath: folder["state"])
    if isLost { try FileManager.default.removeItem(atPath: folder["state/identity.pem"]) }
    _ = try await open()
    #expect(try await open().takeWarnings().count == (isLost ? 1 : 0))
  }

  @Test func aMisspeltRecipientGetsTheNearestName() async throws {
    try await open().store.trust(try newDeviceID(), as: "bob")
    #expect(try await open(to: "bbo").takeWarnings().map { $0.hasSuffix("Did you mean \"bob\"?") } == [true])
    for to in ["Bob", "nas.local"] { #expect(try await open(to: to).takeWarnings().isEmpty) }
  }

  @Test func onlyTrustedDevicesStayOutOfTheStrangersBudget() async throws {
    let home = try await open()
    let isStranger = home.nodeConfiguration(service: try ServiceType("test"), presence: Presence(home))
      .isStranger
    let id = try Identity.generate().id
    #expect(isStranger(id))
    try await home.store.trust(DeviceID(id), as: "bob")
    #expect(!isStranger(id))
  }
}

import FerryTestSupport
import Foundation
import NearbyPlatform
import Testing

@testable import FerryHome
@testable import FerryKit

/// What a window asks of a service.
@Suite(.timeLimit(.minutes(3)))
struct OverviewTests {
  private func trusting(_ device: LoopbackDevice, _ other: LoopbackDevice) async throws -> Device {
    try await device.home.changeDevices {
      try await $0.trust(other.id, as: other.home.settings.name, address: other.address)
    }
  }

  @Test func aWindowSeesAnOfferAndGetsItsNotices() async throws {
    let alice = try await LoopbackDevice("alice")
    let bob = try await LoopbackDevice("bob") { $0.notify = true }
    try alice.folder.write("note.txt", "hello")
    let watch = OverviewWatch(bob.home)
    let notices = Watched<[Notice]>([])
    try await alongside {
      try await watch.run { notice in notices.update { $0.append(notice) } }
    } do: {
      try await bob.receiving {
        try await watch.overviews.wait { !$0.isEmpty }
        async let status = alice.send(alice.folder["note.txt"], to: bob.target)
        let offer = try await watch.overviews.first {
          $0.values.first?.report.transfers.first { $0.phase == .offered }
        }
        try await bob.control.steer(.accept, .names([offer.id]))
        #expect(try await status == .done)
        try await notices.wait { $0.count == 2 }
        #expect(notices.value.map(\.body) == ["note.txt (5 B)", "note.txt"])
      }
      try await watch.overviews.wait(until: \.isEmpty)
    }
  }

  @Test func aHandedTextArrivesAndTheHistoryKeepsItExactly() async throws {
    let alice = try await LoopbackDevice("alice")
    let bob = try await LoopbackDevice("bob") { $0.accept = .all }
    let text = "C:\\new\nline\t" + String(repeating: "long ", count: 2000)
    try await bob.receiving {
      try await alice.receiving {
        let stranger = Device(id: bob.id, name: "bob")
        #expect(
          try await failure { try await alice.control.send(.text(text), to: stranger) { _ in } }.status
            == .refused)
        let device = try await trusting(alice, bob)
        let tooLong = Handover.text(String(repeating: "x", count: KitLimits.controlRequestBytes))
        #expect(
          try await failure { try await alice.control.send(tooLong, to: device) { _ in } }.status == .usage)
        try await alice.control.send(.text(text), to: device) { _ in }
        try await bob.waitForEvent("received")
      }
    }
    #expect(try await bob.home.store.history(limit: 5).map(\.content) == [.text(text)])
  }

  @Test func theHistoryKeepsPathsThatNeedEscapes() async throws {
    let bob = try await LoopbackDevice("bob")
    let paths: [LocalPath] = ["/in/plain\\n", "/in/two\nlines", LocalPath(bytes: [0x2F, 0xFF])]
    try bob.home.store.database.transaction { connection in
      try Store.append(
        paths.map {
          HistoryRecord(
            time: 0, direction: .incoming, peer: Device(id: bob.id, name: "x"), name: "x", bytes: 0,
            outcome: .received,
            detail: $0.description, content: .path($0))
        }, in: connection)
    }
    #expect(try await bob.home.store.history(limit: 5).map(\.content) == paths.reversed().map { .path($0) })
  }

  @Test func aDeviceThatIsVisibleForAWhileHidesByItself() async throws {
    let bob = try await LoopbackDevice("bob") { $0.interfaces = ["lo"] }
    try await bob.receiving {
      try await bob.control.setVisibility(.everyone, for: .seconds(2))
      try await bob.waitForEvent("visibility", count: 2)
      #expect(bob.events("visibility").map { $0["visible"] as? Bool } == [true, false])
      #expect(try await bob.control.status().services.map(\.isVisible) == [false])
    }
  }

  @Test(arguments: [
    ("", "{\n  \"name\": \"new\"\n}\n"),
    ("// mine", "// mine\n{\n  \"name\": \"new\"\n}\n"),
    ("{ // \"name\": \"a\",\n port: 1 }", "{\n  \"name\": \"new\", // \"name\": \"a\",\n port: 1 }"),
    (
      "{Name: /* é */ 'old', port: 1, name: 'old'} # end",
      "{Name: /* é */ \"new\", port: 1, name: \"new\"} # end"
    ),
  ])
  func anEditChangesOnlyItsSetting(before: String, after: String) throws {
    let folder = try Scratch()
    try folder.write("config.json", before)
    try ConfigurationEdit(setting: "name", to: SettingValue("new")).save(
      in: Settings(home: folder.localPath(""), name: "x"))
    #expect(try folder.text("config.json") == after)
    #expect(folder.list() == ["config.json"])
  }

  @Test(arguments: [("{ port: ", "new"), ("{}", String(repeating: "n", count: 64))])
  func aBadFileOrValueIsLeftAlone(before: String, name: String) throws {
    let folder = try Scratch()
    try folder.write("config.json", before)
    #expect(throws: ConfigurationError.self) {
      try ConfigurationEdit(setting: "name", to: SettingValue(name)).save(
        in: Settings(home: folder.localPath(""), name: "x"))
    }
    #expect(try folder.text("config.json") == before)
  }
}

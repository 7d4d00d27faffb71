import FerryHome
import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyResources
import Testing

@testable import FerryGateways
@testable import FerryKit

struct SharedOfferTests {
  @Test func itemsShareOneOfferAndEachEndsOnItsOwn() async throws {
    let files = try Scratch()
    let sizes: KeyValuePairs = [
      "large": 900_000, "changed early": 10, "changed late": 3000, "cancelled": 2000, "small": 1,
      "folder/a": 20,
      "folder/b": 30,
    ]
    for (name, size) in sizes { try files.write(name, randomBytes: size) }
    var resources: [Resource] = []
    for name in ["large", "changed early", "changed late", "cancelled", "small", "folder"] {
      resources.append(try await Resource.file(at: files.localPath(name)).scanned())
    }
    try files.write("changed early", "other")
    try files.write("folder/a", "other")

    try await withGateways { desk in
      var settings = Settings(home: files.localPath("home"), name: "laptop")
      settings.interfaces = ["lo"]
      let sender = LocalSendSender(server: LocalSendServer(settings), pin: nil)
      let device = try await sender.identify(desk.localsendAddress).device
      let items = resources.map {
        ($0, desk.service.transfers.begin(.outgoing, name: $0.name, peer: device, total: $0.totalBytes))
      }
      let outcomes = Locked<[String]>([])
      try await sender.send(items, to: device.id, at: desk.localsendAddress, limit: nil) { index, result in
        let name = items[index].0.name
        do {
          let bytes = try result.get().bytes
          outcomes.withLock { $0.append("\(name): \(bytes)") }
        } catch {
          outcomes.withLock { $0.append("\(name): \((error as? NearbyError)?.code ?? .closed)") }
        }
        guard name == "small" else { return }
        #expect(desk.home.list("Inbox") == ["small"])
        _ = try? files.write("changed late", "other")
        items[3].1.attempt.steer(items[3].1.item, .cancel)
      }

      let changed = NearbyError.Code.sourceChanged
      let cancelled = NearbyError.Code.cancelled
      #expect(
        outcomes.withLock { $0 } == [
          "changed early: \(changed)", "small: 1", "folder: \(changed)", "cancelled: \(cancelled)",
          "changed late: \(changed)", "large: 900000",
        ])
      #expect(
        desk.home.list("Inbox") == ["folder", "large", "small"] && desk.home.list("Inbox/folder") == ["b"])
      #expect(try desk.home.read("Inbox/large") == files.read("large"))
      let offers = desk.events.withLock { events in
        Set(
          events.compactMap {
            if case .started(let status) = $0, status.direction == .incoming { status.id } else { nil }
          })
      }
      #expect(offers.count == 1)
    }
  }
}

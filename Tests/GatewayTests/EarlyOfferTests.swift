import FerryTestSupport
import NearbyPlatform
import Testing

/// The gateways listen before the service has started.
struct EarlyOfferTests {
  @Test func anOfferWaitsForTheServiceAndThenArrives() async throws {
    let mayStart = Watched(false)
    try await withGateways(mayStart: mayStart) { desk in
      let web = desk.web
      let isAnswered = Watched(false)
      let offering = Task {
        defer { isAnswered.set(true) }
        return try await web.offer(["a": 1])
      }
      try await within(.seconds(1)) { try await isAnswered.wait { $0 } }
      #expect(!isAnswered.value)
      mayStart.set(true)
      #expect(try await web("PUT", offering.value + "/0", body: [1]).status == 200)
      #expect(desk.home.list("Inbox") == ["a"])
    }
  }
}

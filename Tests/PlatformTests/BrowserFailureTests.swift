import CNearbyAvahi
import FerryTestSupport
import Testing

@testable import NearbyPlatform

struct BrowserFailureTests {
  @Test func aBrowseThatAvahiGaveUpOnStartsAgain() async throws {
    try await inOwnProcess { _, _ in
      let publisher = try ServiceDiscovery(interfaces: [])
      _ = try publisher.publish(ServiceRecord(instance: "one", type: "_ferry._tcp", port: 1, text: []))
      let loop = try AvahiLoop()
      let responder = Responder(on: loop, interfaces: [])
      let events = Watched<[Bool]>([])
      let browser = ServiceBrowser(type: "_ferry._tcp") { event in
        if case .resolved = event { events.update { $0.append(true) } }
        if case .failed = event { events.update { $0.append(false) } }
      }
      try loop.perform {
        try responder.start()
        try responder.add(browser)
      }
      try await waitUntil("the service") { !events.value.isEmpty }
      try loop.perform {
        browser.handle(AVAHI_BROWSER_FAILURE, nil)
        // Like a browser that has really failed, it reports nothing more.
        browser.stop()
      }
      try await waitUntil("the service after the failure, not \(events.value)") {
        events.value.drop { $0 }.contains(true)
      }
      loop.stop { responder.stop() }
      publisher.stop()
    }
  }
}

import FerryHome
import FerryTestSupport
import NearbyPlatform
import Testing

/// The gateways in this process, with time limits of a few seconds.
struct TimeLimitTests {
  @Test func aStalledClientGets408AndLeavesNothing() async throws {
    try await withGateways(stall: .seconds(3)) { desk in
      let web = desk.web
      let localsend = desk.localsend
      let home = desk.home
      let upload = try await web.offer(["a": 5])
      let stalled = [
        try web.begin("PUT", "\(upload)/0", length: 5, sending: "he"),
        try web.begin("POST", "/uploads", length: 50, sending: "{"),
        try await localsend.begin(
          "POST", localsend.prepare([offered("b", size: 5)]).uploadPath(), length: 5, sending: "he"),
      ]
      for client in stalled { try await client.waitForText("HTTP/1.1 408") }
      #expect(try await web("GET", "\(upload)/0").json["offset"] as? Int == 2)
      try await web("DELETE", upload)
      try await home.waitUntilInboxIsUntouched()
    }
  }

  @Test func aSilentVisitEnds() async throws {
    try await withGateways(silence: .seconds(1)) { desk in
      let directory = desk.service.directory
      directory.browse(.anonymous)
      var phone = try await PageVisit(desk.web)
      try await waitUntil("a visit to be seen before it ends") {
        if directory.sightings.contains(where: { $0.device.id.text == phone.id }) { return true }
        if try await desk.web("GET", "/visits/\(phone.secret)").status == 410 {
          phone = try await PageVisit(desk.web)
        }
        return false
      }
      try await waitUntil("the visitor to go") { directory.sightings.isEmpty }
      #expect(try await desk.web("GET", "/visits/\(phone.secret)").status == 410)
    }
  }

  @Test func aConnectionThatAsksForNothingIsClosed() async throws {
    try await withGateways(stall: .seconds(1)) { desk in
      let port = desk.web.base.split(separator: ":")[2].prefix { $0 != "/" }
      let client = try TestProcess(["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/\(port) && cat <&3"])
      #expect(try await client.waitForExit().status == 0)
    }
  }

  @Test func anIdleSessionExpires() async throws {
    try await withGateways(idle: .seconds(1)) { desk in
      let web = desk.web
      let localsend = desk.localsend
      let home = desk.home
      let events = desk.events
      let upload = try await web.offer(["a": 1])
      let path = try await localsend.prepare([offered("b", size: 1)]).uploadPath()
      try await waitUntil("both to fail") {
        events.withLock { $0.count { if case .failed = $0 { true } else { false } } } == 2
      }
      #expect(try await web("PUT", "\(upload)/0", body: [1]).status == 410)
      #expect(try await localsend("POST", path, body: [1]).status == 403)
      try await home.waitUntilInboxIsUntouched()
    }
  }
}

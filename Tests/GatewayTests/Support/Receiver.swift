import FerryTestSupport
import Foundation
import Testing

/// `ferry receive` on host 1 of a new LAN, and clients for its gateways on host 2.
struct Receiver {
  let device: TestDevice
  let process: TestProcess
  let web: Client
  var localsend: Client

  var home: Scratch { device.home }

  init(_ options: [String], accept: String = "all", hosts: Int = 2) async throws {
    let lan = try LAN(hosts: hosts)
    device = try await TestDevice("desk", on: lan[1])
    process = try await device.serve(["receive", "--accept", accept] + options)
    web = Client(host: lan[2], base: try await process.waitForEvent("ready")["web"] ?? "")
    localsend = Client(host: lan[2], base: "https://10.77.0.1:53317/api/localsend/v2")
  }

  func waitUntilInboxIsUntouched() async throws { try await home.waitUntilInboxIsUntouched() }
}

extension Scratch {
  /// Nothing is visible, and nothing is staged.
  func waitUntilInboxIsUntouched() async throws {
    #expect(list("Inbox") == [])
    try await waitUntil("an empty staging folder, not \(list("Inbox/.ferry"))") {
      list("Inbox/.ferry").allSatisfy { $0.hasPrefix("journal.db") }
    }
  }

  func modificationTime(_ relative: String) throws -> Double? {
    (try FileManager.default.attributesOfItem(atPath: self[relative])[.modificationDate] as? Date)?
      .timeIntervalSince1970
  }
}

extension TestDevice {
  /// Starts `ferry share`, and returns it with a client on host 2.
  func share(_ arguments: [String]) async throws -> (process: TestProcess, client: Client) {
    let process = try await serve(["share"] + arguments)
    return (
      process, Client(host: lan[2], base: try #require(try await process.waitForEvent("ready")["share"]))
    )
  }
}

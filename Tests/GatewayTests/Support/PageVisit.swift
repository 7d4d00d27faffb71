import FerryTestSupport
import Foundation
import Testing

/// Makes the requests of the page's visit, with curl.
struct PageVisit {
  let client: Client
  let secret: String
  let id: String

  init(_ client: Client, key: String = UUID().uuidString, agent: String = "(iPhone; like Mac OS X)")
    async throws
  {
    let reply = try await client(
      "POST", "/visits", body: json(["key": key]), ["--user-agent", agent])
    self.client = client
    secret = try #require(reply.json["visit"] as? String, "\(reply.status) \(reply.text)")
    id = try #require(reply.json["id"] as? String)
  }

  var header: [String] { ["--header", "Ferry-Visit: \(secret)"] }

  func handouts() async throws -> [[String: Any]] {
    let reply = try await client("GET", "/visits/\(secret)")
    return try #require(reply.json["handouts"] as? [[String: Any]], "\(reply.status) \(reply.text)")
  }

  /// Waits for the latest handout to be in `state`, and returns a client for its link.
  @discardableResult
  func waitForHandout(_ state: String = "offered") async throws -> Client {
    var last: [String: Any] = [:]
    try await waitUntil("a handout that is \(state), not \(last)") {
      last = try await handouts().last ?? [:]
      return last["state"] as? String == state
    }
    return Client(host: client.host, base: "\(client.base.dropLast(26))\(last["link"] ?? "")")
  }

  func leave() async throws { try await client("DELETE", "/visits/\(secret)") }
}

import FerryTestSupport
import Foundation
import Testing

struct Reply {
  let status: Int
  let headers: [String: String]
  let body: [UInt8]

  var text: String { String(decoding: body, as: UTF8.self) }
  var json: [String: Any] { (try? JSONSerialization.jsonObject(with: Data(body))) as? [String: Any] ?? [:] }
}

let chunked = ["--header", "Transfer-Encoding: chunked"]

func json(_ value: Any) throws -> [UInt8] { Array(try JSONSerialization.data(withJSONObject: value)) }

/// Makes requests with curl, from a host or else from the test's own namespace.
struct Client {
  var host: LabHost?
  let base: String
  var identity: AppIdentity?

  @discardableResult
  func callAsFunction(_ method: String, _ path: String = "", body: [UInt8]? = nil, _ extra: [String] = [])
    async throws -> Reply
  {
    let scratch = try Scratch()
    var arguments = ["curl", "--silent", "--insecure", "--path-as-is", "--globoff", base + path]
    arguments += method == "HEAD" ? ["--head"] : ["--request", method]
    arguments += ["--output", scratch["body"], "--write-out", "%{http_code}%{header_json}"] + extra
    if let body { arguments += ["--data-binary", "@" + (try scratch.write("request", body))] }
    if let identity { arguments += ["--cert", identity.path] }
    let output = try await start(arguments).finish().output
    let headers =
      try JSONSerialization.jsonObject(with: Data(output.dropFirst(3).utf8)) as? [String: [String]]
    return Reply(
      status: Int(output.prefix(3)) ?? 0, headers: (headers ?? [:]).mapValues { $0.joined(separator: ",") },
      body: (try? scratch.read("body")) ?? [])
  }

  /// Sends the start of a request and keeps the connection open. More can be typed; the reply is its output.
  func begin(_ method: String, _ path: String, length: Int, sending start: String) throws -> TestProcess {
    let url = try #require(URLComponents(string: base + path))
    let name = try #require(url.host)
    let port = try #require(url.port)
    let process = try self.start(
      url.scheme == "https"
        ? ["openssl", "s_client", "-quiet", "-connect", "\(name):\(port)"]
        : ["bash", "-c", "exec 3<>/dev/tcp/\(name)/\(port); cat <&3 & exec cat >&3"])
    let target = url.path + (url.query.map { "?\($0)" } ?? "")
    try process.type(
      "\(method) \(target) HTTP/1.1\r\nHost: ferry\r\nContent-Length: \(length)\r\n\r\n\(start)")
    return process
  }

  private func start(_ arguments: [String]) throws -> TestProcess {
    try host?.start(arguments) ?? TestProcess(arguments)
  }
}

extension Client {
  /// Offers files as the page does, and returns the path under which to upload them.
  func offer(_ files: KeyValuePairs<String, Int>) async throws -> String {
    let list = files.map { ["path": $0, "size": $1, "modified": 1_500_000_000_250] }
    let reply = try await self("POST", "/uploads", body: json(["files": list]))
    return "/uploads/" + (try #require(reply.json["id"] as? String, "\(reply.status) \(reply.text)"))
  }

  func prepare(_ files: [[String: Any]], query: String = "", claiming fingerprint: String = "none")
    async throws -> Reply
  {
    try await self("POST", "/prepare-upload" + query, body: uploadRequest(files, claiming: fingerprint))
  }
}

/// One entry of `prepare-upload`, whose ID is `a` unless `extra` says otherwise.
func offered(_ name: String, size: Any, _ extra: [String: Any] = [:]) -> [String: Any] {
  ["id": "a", "fileName": name, "size": size, "fileType": "application/octet-stream"].merging(extra) { $1 }
}

func uploadRequest(_ files: [[String: Any]], claiming fingerprint: String = "none") throws -> [UInt8] {
  let info: [String: Any] = [
    "alias": "Phone", "version": "2.1", "deviceModel": NSNull(), "fingerprint": fingerprint, "port": 53317,
    "protocol": "https",
  ]
  return try json([
    "info": info, "files": Dictionary(uniqueKeysWithValues: files.map { ("\($0["id"] ?? "")", $0) }),
  ])
}

extension Reply {
  var session: String { json["sessionId"] as? String ?? "" }

  /// Where to upload a file that this reply to `prepare-upload` accepted.
  func uploadPath(_ id: String = "a") throws -> String {
    let token = try #require((json["files"] as? [String: String])?[id], "\(status) \(text)")
    return "/upload?sessionId=\(session)&fileId=\(id)&token=\(token)"
  }
}

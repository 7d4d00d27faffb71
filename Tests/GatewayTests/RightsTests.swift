import FerryTestSupport
import Foundation
import Testing

/// Each kind of sender against each action, before and after its right is withdrawn.
struct RightsTests {
  enum Way { case ferry, localsend, page }

  enum Right {
    /// Have a new file arrive after a question, or without one.
    case sendIfAccepted, sendUnasked
    case merge, replace, update
  }

  struct Row: CustomTestStringConvertible {
    let way: Way
    /// Commands for the receiver, in which `KEY` is the sender's.
    let grant: String
    let before: Set<Right>
    let withdrawal: String
    let after: Set<Right>

    init(_ way: Way, _ grant: String, _ before: Set<Right>, _ withdrawal: String, _ after: Set<Right>) {
      self.way = way
      self.grant = grant
      self.before = before
      self.withdrawal = withdrawal
      self.after = after
    }

    var testDescription: String { "\(way): \(grant), then \(withdrawal)" }
  }

  private static let trust = "ferry trust KEY --as ada"
  private static let stranger: Set<Right> = [.sendIfAccepted]
  private static let trusted: Set<Right> = [.sendUnasked, .merge, .replace]
  private static let asked: Set<Right> = [.sendIfAccepted, .merge, .replace]
  private static let updater: Set<Right> = trusted.union([.update])

  private static func accept(_ mode: String) -> String {
    "echo '{accept: \"\(mode)\"}' >config.json; ferry reload"
  }

  static let rows: [Row] = [
    Row(.ferry, "true", stranger, "ferry block KEY", []),
    Row(.ferry, accept("all"), [.sendUnasked], accept("trusted"), []),
    Row(.ferry, trust, trusted, "ferry forget ada", stranger),
    Row(.ferry, trust, trusted, "ferry device ada --ask", asked),
    Row(.ferry, trust, trusted, "ferry device ada --max-size 1B", []),
    Row(
      .ferry, trust + "; ferry device ada --allow-update", updater, "ferry device ada --no-allow-update",
      trusted),
    Row(.ferry, trust + "; ferry device ada --allow-update", updater, "ferry forget ada", stranger),
    Row(.ferry, trust + "; ferry device ada --allow-update", updater, "ferry block ada", []),
    Row(.localsend, "true", stranger, "ferry block KEY", []),
    Row(.localsend, accept("all"), [.sendUnasked], accept("ask"), stranger),
    Row(.localsend, trust, trusted, "ferry forget ada", stranger),
    Row(.localsend, trust, trusted, "ferry device ada --ask", asked),
    Row(.localsend, trust, trusted, "ferry block ada", []),
    Row(.page, "true", stranger, accept("trusted"), []),
    Row(.page, accept("all"), [.sendUnasked], accept("ask"), stranger),
  ]

  private let desk: TestDevice
  private let ada: TestDevice
  private let app: AppIdentity
  private let receiver: TestProcess
  private let localsend: Client
  private let web: Client

  init() async throws {
    let lan = try LAN()
    desk = try await TestDevice("desk", on: lan[1])
    ada = try await TestDevice("ada", on: lan[2])
    app = try await AppIdentity()
    receiver = try await desk.serve(["receive", "--localsend", "--web", "--on-conflict", "replace"])
    localsend = Client(host: lan[2], base: "https://10.77.0.1:53317/api/localsend/v2", identity: app)
    web = Client(host: lan[2], base: try await receiver.waitForEvent("ready")["web"] ?? "")
  }

  @Test(arguments: rows) func aSenderMayDoJustThis(row: Row) async throws {
    try await run(row.grant, about: row.way)
    #expect(try await rights(by: row.way, round: "a") == row.before)
    try await run(row.withdrawal, about: row.way)
    #expect(try await rights(by: row.way, round: "b") == row.after)
  }

  @Test(arguments: [
    (Way.localsend, trust, "ferry forget ada"), (.localsend, trust, "ferry block ada"),
    (.localsend, trust, "ferry device ada --max-size 1B"), (.localsend, trust, "ferry device ada --ask"),
    (.page, accept("all"), accept("trusted")),
  ])
  func anUploadStopsWhenItsRightIsWithdrawn(way: Way, grant: String, withdrawal: String) async throws {
    try await run(grant, about: way)
    let upload =
      way == .page
      ? try web.begin("PUT", try await web.offer(["a": 4]) + "/0", length: 4, sending: "01")
      : try localsend.begin(
        "POST", try await localsend.prepare([offered("a", size: 4)]).uploadPath(), length: 4, sending: "01")
    try await receiver.waitForEvent("started")
    try await run(withdrawal, about: way)
    try await receiver.waitForEvent("cancelled")
    try upload.type("23")
    try await upload.waitForText("HTTP/1.1 4")
    try await desk.home.waitUntilInboxIsUntouched()
  }

  private func run(_ commands: String, about way: Way) async throws {
    let key = way == .ferry ? ada.id : "localsend:\(app.fingerprint)"
    let outcome = try await desk.host.run([
      "bash", "-ec",
      "cd '\(desk.home.path)'; ferry() { \(desk.shellCommand) \"$@\"; }; "
        + commands.replacingOccurrences(of: "KEY", with: key),
    ])
    try #require(outcome.status == 0, "\(outcome)")
  }

  /// Tries every action, with a user who accepts whatever is asked.
  private func rights(by way: Way, round: String) async throws -> Set<Right> {
    for path in ["folder/old", "taken", "project/old"] {
      try desk.home.write("Inbox/\(round)-\(path)", "old")
    }
    let wasAsked = try await accepting {
      try await send(["new", "folder/new", "taken"].map { "\(round)-\($0)" }, by: way)
    }
    if way == .ferry {
      _ = try await accepting { try await send(["\(round)-project/new"], by: way, ["--update"]) }
    }
    let findings: [Right: Bool] = [
      .sendIfAccepted: wasAsked, .sendUnasked: !wasAsked && desk.home.exists("Inbox/\(round)-new"),
      .merge: desk.home.exists("Inbox/\(round)-folder/new"),
      .replace: try desk.home.text("Inbox/\(round)-taken") == "new",
      .update: !desk.home.exists("Inbox/\(round)-project/old"),
    ]
    if wasAsked { #expect(desk.home.exists("Inbox/\(round)-new")) }
    return Set(findings.filter(\.value).keys)
  }

  /// Returns whether the user was asked.
  private func accepting(_ send: () async throws -> Void) async throws -> Bool {
    let questions: @Sendable () -> Int = { [receiver] in receiver.events.count { $0["state"] == "offered" } }
    let before = questions()
    let user = Task { [desk] in
      try await waitUntil("a question") { questions() > before }
      _ = try await desk.run(["accept"])
    }
    defer { user.cancel() }
    try await send()
    return questions() > before
  }

  private func send(_ paths: [String], by way: Way, _ options: [String] = []) async throws {
    let body = Array("new".utf8)
    switch way {
    case .ferry:
      for path in paths { try ada.home.write(path, body) }
      let roots = paths.map { ada.home[String($0.prefix { $0 != "/" })] }
      _ = try await ada.run(["send", "--to", desk.target] + roots + options)
    case .localsend:
      let reply = try await localsend.prepare(
        paths.indices.map { offered(paths[$0], size: 3, ["id": "\($0)"]) })
      guard reply.status != 403 else { return }
      for index in paths.indices { try await localsend("POST", try reply.uploadPath("\(index)"), body: body) }
    case .page:
      let files: [[String: Any]] = paths.map { ["path": $0, "size": 3] }
      let reply = try await web("POST", "/uploads", body: json(["files": files]))
      guard reply.status != 403 else { return }
      let id = try #require(reply.json["id"] as? String)
      for index in paths.indices { try await web("PUT", "/uploads/\(id)/\(index)", body: body) }
    }
  }
}

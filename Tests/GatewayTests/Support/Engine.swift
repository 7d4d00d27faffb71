import FerryTestSupport
import Foundation
import Testing

/// What the tests can do in every browser engine.
protocol DrivenBrowser {
  /// Holds `Downloads`.
  var home: Scratch { get }
  func open(_ url: String) async throws
  @discardableResult func evaluate(_ expression: String) async throws -> String
  /// Clicks the element that `expression` gives, as a user would.
  func click(_ expression: String) async throws
  func chooseFolder(_ path: String) async throws
}

extension DrivenBrowser {
  func waitForText(_ text: String) async throws {
    var shown = ""
    try await waitUntil("\"\(text)\" on the page, which shows: \(shown)") {
      shown = try await evaluate("document.querySelector('main')?.textContent")
      return shown.contains(text)
    }
  }

  /// Clicks the visible control that shows this text, once there is one.
  func press(_ text: String) async throws {
    let control = """
      [...document.querySelectorAll("a, button")].find(each => each.offsetParent && each.textContent === "\(text)")
      """
    try await waitUntil("a control that says \"\(text)\"") { try await evaluate("!!\(control)") == "true" }
    try await click(control)
  }
}

enum Engine: String, CaseIterable {
  case chromium, firefox, webkit

  /// Every engine claims to be on Android, where a send waits longest for a second download. A slow machine then
  /// has time for one.
  private static let agent = "Mozilla/5.0 (Linux; Android 14; K) Chrome/140.0 Mobile"

  func start(on host: LabHost, opening url: String) async throws -> any DrivenBrowser {
    if self == .chromium {
      return try await Browser(on: host, opening: url, asPhone: true, agent: Self.agent)
    }
    let browser = try ScriptedBrowser(self, on: host, agent: Self.agent)
    try await browser.open(url)
    return browser
  }
}

/// Firefox or WebKit, behind `drive_firefox.py` or `drive_webkit.py`.
///
/// Each command is a line of JSON, `[COMMAND, ARGUMENT]`, and gets one `answer` event. The commands are `open`,
/// `evaluate`, `click`, and `pick`, which says what the next file chooser chooses.
private final class ScriptedBrowser: DrivenBrowser {
  let home: Scratch
  private let process: TestProcess
  private var count = 0

  init(_ engine: Engine, on host: LabHost, agent: String) throws {
    home = try Scratch()
    var options = isolated(in: home)
    options.environment["LC_ALL"] = "C.UTF-8"
    let script = "\(repositoryRoot)/Tests/GatewayTests/Support/drive_\(engine.rawValue).py"
    // The display has only an abstract socket, which no other host sees.
    let display = [
      "xvfb-run", "--auto-servernum", "--server-args=-screen 0 1024x768x24 -nolisten unix -nolock",
    ]
    process = try host.start(
      (engine == .webkit ? display : []) + ["/usr/bin/python3", script, home.makeFolder("Downloads"), agent],
      options: options)
  }

  func open(_ url: String) async throws { try await command("open", url) }
  func evaluate(_ expression: String) async throws -> String { try await command("evaluate", expression) }
  func click(_ expression: String) async throws { try await command("click", expression) }

  func chooseFolder(_ path: String) async throws {
    try await command("pick", path)
    try await press("Choose a folder")
  }

  @discardableResult
  private func command(_ name: String, _ argument: String) async throws -> String {
    count += 1
    try process.type(String(decoding: try json([name, argument]), as: UTF8.self) + "\n")
    return try await process.waitForEvent("answer", count: count)["text"] ?? ""
  }
}

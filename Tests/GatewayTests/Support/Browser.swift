import FerryTestSupport
import Foundation
import Testing

/// Headless Chromium on a lab host, driven over the DevTools pipe.
final class Browser: DrivenBrowser {
  let home: Scratch
  private let process: TestProcess
  private var count = 0
  private var session: String?

  init(
    on host: LabHost, opening link: String, asPhone: Bool = false,
    agent: String = "Mozilla/5.0 (Linux; Android 14; K) Chrome/130.0 Mobile"
  ) async throws {
    let server = try #require(URLComponents(string: link)?.host)
    home = try Scratch()
    let flags = """
      --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run --no-proxy-server \
      --disable-background-networking --disable-component-update --disable-sync --disable-breakpad \
      --disable-extensions --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE \(server)' \
      --user-data-dir=\(home["profile"]) --remote-debugging-pipe
      """
    // Without a UTF-8 locale Chromium cannot open or save files whose names are not ASCII.
    process = try host.start(
      ["sh", "-c", "LC_ALL=C.UTF-8 exec chromium \(flags) 3<&0 4>&1 1>&2"], options: isolated(in: home))
    try await call(
      "Browser.setDownloadBehavior", ["behavior": "allow", "downloadPath": home.makeFolder("Downloads")])
    let target = try await call("Target.createTarget", ["url": "about:blank"])
    session =
      try await call("Target.attachToTarget", target.merging(["flatten": true]) { $1 })["sessionId"]
      as? String
    for domain in ["Log", "Runtime", "Page"] { try await call("\(domain).enable") }
    if asPhone {
      try await call(
        "Emulation.setDeviceMetricsOverride",
        ["width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": true])
      try await call("Emulation.setTouchEmulationEnabled", ["enabled": true])
      try await call(
        "Emulation.setUserAgentOverride",
        ["userAgent": agent])
    }
    try await call("Page.navigate", ["url": link])
    try await waitForText("desk")
  }

  /// Uncaught exceptions and breaches of the page's security policy.
  var faults: [String] {
    messages.map { String(decoding: $0, as: UTF8.self) }.filter {
      $0.contains("Runtime.exceptionThrown") || $0.contains("Content Security Policy")
    }
  }

  @discardableResult
  func call(_ method: String, _ parameters: [String: Any] = [:]) async throws -> [String: Any] {
    count += 1
    var request: [String: Any] = ["id": count, "method": method, "params": parameters]
    request["sessionId"] = session
    try process.type(String(decoding: try json(request), as: UTF8.self) + "\0")
    let reply = try await eventually("\(method) from \(process.transcript)") {
      messages.last { $0.starts(with: "{\"id\":\(count),".utf8) }.flatMap {
        try? JSONSerialization.jsonObject(with: Data($0)) as? [String: Any]
      }
    }
    return try #require(reply["result"] as? [String: Any], "\(method): \(reply)")
  }

  @discardableResult
  func evaluate(_ expression: String) async throws -> String {
    let reply = try await call(
      "Runtime.evaluate", ["expression": "String(\(expression))", "userGesture": true])
    return (reply["result"] as? [String: Any])?["value"] as? String ?? ""
  }

  func reload() async throws { try await load(by: "Page.reload") }

  /// Waits for the new page, since a call that meets the navigation fails.
  private func load(by method: String, _ parameters: [String: Any] = [:]) async throws {
    try await call("Page.enable")
    func loads() -> Int {
      messages.count { String(decoding: $0, as: UTF8.self).contains("Page.loadEventFired") }
    }
    let earlier = loads()
    try await call(method, parameters)
    try await waitUntil("the new page") { loads() > earlier }
  }

  func open(_ url: String) async throws { try await load(by: "Page.navigate", ["url": url]) }
  func click(_ expression: String) async throws { try await evaluate("(\(expression)).click()") }
  func chooseFolder(_ path: String) async throws { try await choose([path], in: "folder") }

  /// Answers the picker of the input with this ID.
  func choose(_ paths: [String], in id: String) async throws {
    let input = try await call("Runtime.evaluate", ["expression": "document.getElementById('\(id)')"])
    let object = try #require((input["result"] as? [String: Any])?["objectId"])
    try await call("DOM.setFileInputFiles", ["files": paths, "objectId": object])
  }

  func drop(_ paths: [String]) async throws {
    let data: [String: Any] = ["items": [Any](), "files": paths, "dragOperationsMask": 1]
    for type in ["dragEnter", "dragOver", "drop"] {
      try await call("Input.dispatchDragEvent", ["type": type, "x": 300, "y": 200, "data": data])
    }
  }

  /// Touches the middle of the visible control with this label, so it fails if that is covered or off the side.
  func tap(_ label: String) async throws {
    let middle = """
      (() => {
        const control = [...document.querySelectorAll("a, button, textarea")]
          .find(each => each.checkVisibility() && (each.ariaLabel ?? each.textContent) === "\(label)");
        control?.scrollIntoView({ block: "center" });
        const box = control?.getBoundingClientRect();
        return box ? [box.x + box.width / 2, box.y + box.height / 2] : "";
      })()
      """
    var point: [Double] = []
    try await waitUntil("a control called \"\(label)\"") {
      point = try await evaluate(middle).split(separator: ",").compactMap { Double($0) }
      return point.count == 2
    }
    try await call(
      "Input.dispatchTouchEvent", ["type": "touchStart", "touchPoints": [["x": point[0], "y": point[1]]]])
    try await call("Input.dispatchTouchEvent", ["type": "touchEnd", "touchPoints": [Any]()])
  }

  /// Presses Tab until the control with this label has the focus, then Enter.
  func activateByKeyboard(_ label: String) async throws {
    try await waitUntil("the focus on \"\(label)\"") {
      try await press("Tab", code: 9)
      return try await evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")
        == label
    }
    try await press("Enter", code: 13, text: "\r")
  }

  private func press(_ key: String, code: Int, text: String = "") async throws {
    for type in ["keyDown", "keyUp"] {
      try await call(
        "Input.dispatchKeyEvent", ["type": type, "key": key, "windowsVirtualKeyCode": code, "text": text])
    }
  }

  private var messages: [ArraySlice<UInt8>] { process.outputBytes.split(separator: 0) }
}

import FerryTestSupport
import Testing

struct VisitTests {
  private let offer = Array(#"{"files":[{"path":"a","size":1}]}"#.utf8)

  @Test func consentCoversOneVisitOfOneBrowser() async throws {
    let desk = try await Receiver(["--web"], accept: "ask", hosts: 3)
    var offers = 0
    /// The status of an offer that had to wait for this answer.
    func ask(_ header: [String], answering answer: [String]) async throws -> Int {
      async let status = { [web = desk.web, offer] in
        try await web("POST", "/uploads", body: offer, header).status
      }()
      offers += 1
      try await desk.process.waitForEvent("offer", count: offers)
      #expect(try await desk.device.run(answer).status == 0)
      return try await status
    }
    let key = "a key that one tab keeps"
    let phone = try await PageVisit(desk.web, key: key)
    #expect(try await ask(phone.header, answering: ["accept"]) == 200)
    #expect(try await ask(phone.header, answering: ["accept", "--visit"]) == 200)

    let elsewhere = Client(host: desk.device.lan[3], base: desk.web.base)
    #expect(try await elsewhere("POST", "/uploads", body: offer, phone.header).status == 200)
    offers += 1

    // All from the address of the accepted one.
    #expect(try await ask([], answering: ["decline"]) == 403)
    #expect(try await ask(PageVisit(desk.web).header, answering: ["decline"]) == 403)
    let reloaded = try await PageVisit(desk.web, key: key)
    #expect(reloaded.id == phone.id)
    #expect(try await ask(phone.header, answering: ["decline"]) == 403)
    #expect(try await ask(reloaded.header, answering: ["accept", "--visit"]) == 200)
    try await reloaded.leave()
    #expect(try await ask(reloaded.header, answering: ["decline"]) == 403)
  }

  @Test func theTerminalOffersTheVisitAsAnAnswer() async throws {
    let desk = try await TestDevice("desk", on: LAN()[1])
    let process = try desk.start(["receive", "--web"], options: .init(terminalColumns: 100))
    try await process.waitForText("Serving web")
    let link = try await desk.run(["page"]).output.dropLast()
    let phone = try await PageVisit(Client(host: desk.lan[2], base: String(link)))
    async let first = phone.client("POST", "/uploads", body: offer, phone.header).status
    try await process.waitForText("whole visit")
    try process.type("w\r")
    #expect(try await first == 200)
    #expect(try await phone.client("POST", "/uploads", body: offer, phone.header).status == 200)
  }

  @Test func aTextIsShownAndKeptOnlyIfItArrivesAsOffered() async throws {
    let desk = try await Receiver(["--web"])
    for (content, status) in [("other", 422), ("hello", 200)] {
      let id = try await desk.web("POST", "/uploads", body: json(["text": "hello"])).json["id"] ?? ""
      #expect(try await desk.web("PUT", "/uploads/\(id)/0", body: Array(content.utf8)).status == status)
      guard status != 200 else { continue }
      try await desk.web("DELETE", "/uploads/\(id)")
      try await desk.process.waitForEvent("cancelled")
    }
    #expect(try await desk.process.waitForEvent("received")["text"] == "hello")
    #expect(try desk.home.list("Inbox") == ["message.txt"] && desk.home.text("Inbox/message.txt") == "hello")
    let long = try json(["text": String(repeating: "x", count: (1 << 20) + 1)])
    #expect(try await desk.web("POST", "/uploads", body: long).status == 413)
  }

  @Test func badAndTooManyVisitsAreRefused() async throws {
    let desk = try await Receiver(["--web"], hosts: 3)
    for text in ["", "{}", #"{"key":1}"#, #"{"key":"short"}"#] {
      #expect(try await desk.web("POST", "/visits", body: Array(text.utf8)).status == 400)
    }
    #expect(try await desk.web("GET", "/visits/unknown").status == 410)
    for _ in 0..<8 { _ = try await PageVisit(desk.web) }
    #expect(
      try await desk.web("POST", "/visits", body: json(["key": "one more than there is room for"])).status
        == 429)
    _ = try await PageVisit(Client(host: desk.device.lan[3], base: desk.web.base))
  }

  @Test func thePageIsTurnedOnAndOffInARunningService() async throws {
    let desk = try await Receiver([])
    let link = try await desk.device.run(["page"]).output
    #expect(try await desk.device.run(["page", "on"]).output == link)
    let phone = try await PageVisit(Client(host: desk.web.host, base: String(link.dropLast())))
    #expect(try await desk.device.run(["status"]).output.contains(phone.client.base))
    try await waitUntil("the visitor to be listed") {
      try await desk.device.run(["peers", "--wait", "0.5"]).output.contains(phone.id)
    }

    #expect(try await desk.device.run(["page", "off"]).status == 0)
    #expect(try await !desk.device.host.shell("ss -Hltn").contains(":23780"))
    #expect(try await !desk.device.run(["peers", "--wait", "0.5"]).output.contains(phone.id))
    let next = try await desk.device.run(["page"]).output.dropLast()
    #expect(try await Client(host: desk.web.host, base: String(next))("GET").status == 200)
    #expect(try await phone.client("GET").status == 403)

    try await desk.process.kill(15)
    let alone = try await desk.device.run(["page"])
    #expect(alone.status == 1 && alone.errors.contains("ferry run"))
  }

  @Test func aWrongLinkGetsAPageInABrowserAndJSONElsewhere() async throws {
    let desk = try await Receiver(["--web"])
    let stranger = Client(host: desk.web.host, base: "http://10.77.0.1:23780")
    for path in ["/", "/old", "/old/items/0"] {
      let page = try await stranger("GET", path, ["--header", "Accept: text/html,*/*;q=0.8"])
      #expect(page.status == 403 && page.headers["content-type"]?.hasPrefix("text/html") == true)
      #expect(page.text.contains("<h1>This URL does not work</h1>") && !page.text.contains("desk"))
      #expect(try await stranger("GET", path).json["message"] is String)
    }
  }
}

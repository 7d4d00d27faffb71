import FerryTestSupport
import Foundation
import Testing

struct DocumentationTests {
  private func text(_ path: String) throws -> String {
    try String(contentsOfFile: "\(repositoryRoot)/\(path)", encoding: .utf8)
  }

  @Test(arguments: [
    ("README.md", "Group"), ("docs/reference/library.md", "Group"), ("docs/reference/library.md", "Hello"),
  ])
  func anExampleIsTheOneThatIsCompiled(page: String, example: String) throws {
    #expect(try text(page).contains("```swift\n\(try text("Examples/\(example)/main.swift"))```"))
  }
}
